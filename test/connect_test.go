package test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func activeRoot(t *testing.T, c *consul.Client) (root *consul.CARoot) {
	t.Helper()
	eventually(t, func() error {
		list, _, err := c.Connect().CARoots(nil)
		if err != nil || len(list.Roots) == 0 {
			return errors.Join(errors.New("there is no root"), err)
		}
		root = list.Roots[slices.IndexFunc(list.Roots, func(r *consul.CARoot) bool { return r.Active })]
		return nil
	})
	return root
}

func rotateRoot(t *testing.T, c *consul.Client) {
	t.Helper()
	_, err := c.Connect().CASetConfig(&consul.CAConfig{Provider: "consul", Config: map[string]any{"Rotate": true, "LeafCertTTL": 24 * time.Hour}}, nil)
	require.NoError(t, err)
}

// chainsTo is what a peer does that trusts only one root.
func chainsTo(leaf *consul.LeafCert, root *consul.CARoot) error {
	pair, err := tls.X509KeyPair([]byte(leaf.CertPEM), []byte(leaf.PrivateKeyPEM))
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(root.RootCertPEM))
	options.Intermediates.AppendCertsFromPEM([]byte(leaf.CertPEM))
	_, err = pair.Leaf.Verify(options)
	return err
}

func allowed(c *consul.Client, source, target string, want bool) error {
	answer, err := c.Agent().ConnectAuthorize(&consul.AgentAuthorizeParams{Target: target, ClientCertURI: "spiffe://any.consul/ns/default/dc/dc1/svc/" + source})
	if err == nil && answer.Authorized != want {
		err = fmt.Errorf("%s to %s: %+v", source, target, answer)
	}
	return err
}

func TestALeafFollowsTheRootAndOutlastsTheServers(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul)
	agent := startConsul(t, fmt.Sprintf("retry_join = [%q]", server.LAN)).Consul.Agent()
	oldRoot := activeRoot(t, server.Consul)
	first, meta, err := agent.ConnectCALeaf("web", nil)
	require.NoError(t, err)
	same, _, err := agent.ConnectCALeaf("web", &consul.QueryOptions{WaitIndex: meta.LastIndex, WaitTime: 20 * time.Millisecond})
	require.NoError(t, err)
	require.Equal(t, first, same)

	renewed := make(chan *consul.LeafCert)
	go func() {
		leaf, _, err := agent.ConnectCALeaf("web", &consul.QueryOptions{WaitIndex: meta.LastIndex})
		assert.NoError(t, err)
		renewed <- leaf
	}()
	rotateRoot(t, server.Consul)
	second := <-renewed
	require.NotNil(t, second)
	require.NoError(t, errors.Join(chainsTo(second, oldRoot), chainsTo(second, activeRoot(t, server.Consul))))
	require.Error(t, chainsTo(first, activeRoot(t, server.Consul)))
	assert.WithinDuration(t, second.ValidAfter.Add(24*time.Hour), second.ValidBefore, 2*time.Minute)

	server.Kill()
	same, _, err = agent.ConnectCALeaf("web", nil)
	require.NoError(t, err)
	require.Equal(t, second, same)
}

func TestConfigEntriesOfTheFilesDoNotOverwrite(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+`config_entries { bootstrap = [
		{ kind = "service-router", name = "web" },
		{ kind = "service-defaults", name = "web", protocol = "http" },
	] }`)
	entries := server.Consul.ConfigEntries()
	read := func() *consul.ServiceConfigEntry {
		entry, _, err := entries.Get(consul.ServiceDefaults, "web", nil)
		require.NoError(t, err)
		return entry.(*consul.ServiceConfigEntry)
	}
	entry := read()
	entry.Protocol = "grpc"
	for _, want := range []bool{true, false} {
		written, _, err := entries.CAS(entry, entry.ModifyIndex, nil)
		require.NoError(t, err)
		require.Equal(t, want, written)
	}
	_, err := entries.Delete(consul.ServiceDefaults, "web", nil)
	require.ErrorContains(t, err, `uses a protocol "tcp"`)

	server.Stop()
	server.Start()
	assert.Equal(t, "grpc", read().Protocol)
}

func TestIntentionsWrittenAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+`default_intention_policy = "deny"`).Consul
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			_, err := c.Connect().IntentionUpsert(&consul.Intention{SourceName: fmt.Sprint("s", i), DestinationName: "db", Action: "allow"}, nil)
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	some, _, err := c.Connect().Intentions(&consul.QueryOptions{Filter: `SourceName != "s0"`})
	require.NoError(t, err)
	assert.Len(t, some, 9)
	require.NoError(t, errors.Join(allowed(c, "s0", "db", true), allowed(c, "other", "db", false)))
}
