package test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const listedJob = `
job "web" {
  group "g" {
    service { name = "web" }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["1d"]
      }
    }
  }
}`

// A snapshot of an older datacenter goes into a cluster that is running a job.
func TestConsulSnapshotReplacesOnlyConsulsTables(t *testing.T) {
	t.Parallel()
	old := startConsul(t, loneConsul)
	large := make([]byte, 400<<10) // several entries of the log, however it is compressed
	_, _ = rand.Read(large)
	for i := range 100 {
		pair := &consul.KVPair{Key: fmt.Sprint("saved/", i)}
		if i < 3 {
			pair.Value = large[i:]
		}
		_, err := old.Consul.KV().Put(pair, nil)
		require.NoError(t, err)
	}
	stream, saved, err := old.Consul.Snapshot().Save(nil)
	require.NoError(t, err)
	archive, err := io.ReadAll(stream)
	require.NoError(t, err)

	a := startAgent(t, "", "-dev")
	c := consulClient(t, a.DiscoveryURL(), "")
	require.NoError(t, a.command(listedJob, "job", "run", "-detach", "-").Run())
	instances := func(service string) int {
		found, _, err := c.Health().Service(service, "", true, nil)
		require.NoError(t, err)
		return len(found)
	}
	eventually(t, func() error {
		if instances("web") == 0 {
			return errors.New("the job's service is not listed")
		}
		return nil
	})
	status := func() string {
		allocs, _, err := a.API.Jobs().Allocations("web", true, nil)
		require.NoError(t, err)
		require.Len(t, allocs, 1)
		return allocs[0].ClientStatus
	}
	awaitValue(t, "running", status) // a group's service is listed before its tasks start
	keys := func(prefix string) ([]string, uint64) {
		found, meta, err := c.KV().Keys(prefix, "", nil)
		require.NoError(t, err)
		return found, meta.LastIndex
	}

	// The first restore has to move the log forward, and the second has not.
	for range 2 {
		_, err = c.KV().Put(&consul.KVPair{Key: "later/key"}, nil)
		require.NoError(t, err)
		assert.ErrorContains(t, c.Snapshot().Restore(nil, bytes.NewReader(archive[:len(archive)-1])), "cut short")
		later, before := keys("later/")
		require.Len(t, later, 1)

		require.NoError(t, c.Snapshot().Restore(nil, bytes.NewReader(archive)))
		later, after := keys("later/")
		assert.Empty(t, later)
		assert.Greater(t, after, before)
		restored, index := keys("saved/")
		assert.Len(t, restored, 100)
		assert.Greater(t, index, saved.LastIndex)
		pair, _, err := c.KV().Get("saved/2", nil)
		require.NoError(t, err)
		assert.Equal(t, large[2:], pair.Value)

		assert.Equal(t, 1, instances("web"))
		assert.Equal(t, 1, instances("consul"), "the servers are those of the present")
		assert.Equal(t, "running", status())
	}
}
