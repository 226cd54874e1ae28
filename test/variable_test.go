package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
)

func (a *agent) putVariable(path, value string) (*api.Variable, error) {
	v, _, err := a.API.Variables().Create(&api.Variable{Path: path, Items: api.VariableItems{"k": value}}, nil)
	return v, err
}

// hasVariable asks the agent's own copy.
func (a *agent) hasVariable(path, value string) error {
	v, _, err := a.API.Variables().Read(path, &api.QueryOptions{AllowStale: true})
	if err == nil && v.Items["k"] != value {
		return fmt.Errorf("%s holds %q, want %q", path, v.Items["k"], value)
	}
	return err
}

// filesWith lists the files under a folder that hold any of the texts.
func filesWith(t *testing.T, dir string, texts ...string) (found []string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(content, []byte(text)) }) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

// stateIn returns the rows of a snapshot, without their compression.
func stateIn(t *testing.T, snapshot io.Reader) string {
	unzipped, err := gzip.NewReader(snapshot)
	must(t, err)
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if must(t, err); header.Name == "state.bin" {
			state, err := io.ReadAll(s2.NewReader(files))
			must(t, err)
			return string(state)
		}
	}
}

func TestVariablesValueIsNowhereInTheClear(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable+`log_level = "TRACE"`)
	events, err := a.API.EventStream().Stream(t.Context(), map[api.Topic][]string{api.TopicAll: {"*"}}, 0, nil)
	must(t, err)
	value := rand.Text()
	written, err := a.putVariable("app/findable", value)
	must(t, err)
	_, _, err = a.API.Keyring().Rotate(&api.KeyringRotateOptions{Full: true}, nil)
	must(t, err)
	must(t, a.hasVariable("app/findable", value))

	seen := map[string]string{"a snapshot": stateIn(t, backUp(t, a, nil))}
	for name, refused := range map[string]*api.Variable{
		"a bad path":      {Path: "nomad/x", Items: written.Items},
		"a bad namespace": {Path: "x", Namespace: "none", Items: written.Items},
		"a large one":     {Path: "x", Items: api.VariableItems{"k": strings.Repeat(value, 3000)}},
		"a stale index":   {Path: written.Path, Items: written.Items, ModifyIndex: 1},
	} {
		_, _, err := a.API.Variables().CheckedUpdate(refused, nil)
		if err == nil {
			t.Fatalf("%s was accepted", name)
		}
		seen["the error for "+name] = err.Error()
	}
	for _, path := range []string{"/v1/metrics", "/v1/vars", "/v1/agent/self", "/v1/operator/keyring/keys"} {
		reply, err := http.Get(a.URL + path)
		must(t, err)
		body, err := io.ReadAll(reply.Body)
		must(t, errors.Join(err, reply.Body.Close()))
		seen[path] = string(body)
	}
	_, err = a.API.NodePools().Register(&api.NodePool{Name: "last-event"}, nil)
	must(t, err)
	for !strings.Contains(seen["the events"], "last-event") {
		batch := <-events
		must(t, batch.Err)
		seen["the events"] += fmt.Sprint(batch.Events)
	}
	for where, text := range seen {
		if strings.Contains(text, value) {
			t.Errorf("the value is in %s", where)
		}
	}
	a.Stop()
	if found := filesWith(t, a.Dir, value, base64.StdEncoding.EncodeToString([]byte(value))); found != nil {
		t.Errorf("the value is in %v", found)
	}
	if filesWith(t, a.Dir+"/data", written.Path) == nil || !strings.Contains(seen["a snapshot"], written.Path) {
		t.Error("the path was not found either, so the search proves nothing")
	}
}

func TestVariableWakesItsWatchersAndIsFound(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable)
	first, err := a.putVariable("other", "x")
	must(t, err)
	since := &api.QueryOptions{WaitIndex: first.ModifyIndex}
	woken := make(chan error, 2)
	go func() {
		_, _, err := a.API.Variables().Read("app/db", since)
		woken <- err
	}()
	go func() {
		list, _, err := a.API.Variables().PrefixList("app", new(*since))
		if err == nil && len(list) != 1 {
			err = fmt.Errorf("the list woke with %d variables", len(list))
		}
		woken <- err
	}()
	_, err = a.putVariable("app/db", "y")
	must(t, err)
	must(t, errors.Join(<-woken, <-woken))

	byPrefix, _, err := a.API.Search().PrefixSearch("app", contexts.Variables, nil)
	must(t, err)
	byPart, _, err := a.API.Search().FuzzySearch("DB", contexts.All, nil)
	must(t, err)
	if got := fmt.Sprint(byPrefix.Matches[contexts.Variables], byPart.Matches[contexts.Variables]); got != "[app/db] [{app/db [default app/db]}]" {
		t.Errorf("the searches found %s", got)
	}
}

func TestLockedCommandStopsWhenTheLockIsLost(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable)
	locker := a.command("", "var", "lock", "-ttl=10s", "turn", "/bin/sleep 600; echo survived")
	var output bytes.Buffer
	locker.Env, locker.Stdout, locker.Stderr = append(locker.Env, "TMPDIR="+a.Dir+"/"), &output, &output
	must(t, locker.Start())
	eventually(t, func() error {
		held, _, err := a.API.Variables().Read("turn", nil)
		if err == nil {
			_, _, err = a.API.Variables().ReleaseLock(held, nil)
		}
		return err
	})
	// The output ends only when the shell's own child has gone too.
	if err := locker.Wait(); err == nil || !strings.HasPrefix(output.String(), "lost the lock") {
		t.Fatalf("it ended with %v and said %q", err, &output)
	}
}

func TestVariablesShowOnlyWhatATokenMaySee(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn)
	_, err := a.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: "app", Rules: `namespace "default" {
  variables {
    path "read/*" { capabilities = ["read"] }
    path "drop/*" { capabilities = ["write"] }
  }
}`}, nil)
	must(t, err)
	_, err = a.API.Namespaces().Register(&api.Namespace{Name: "other"}, nil)
	must(t, err)
	for _, path := range []string{"read/a", "drop/a", "hidden/a"} {
		_, err := a.putVariable(path, "hush")
		must(t, err)
	}
	_, _, err = a.API.Variables().AcquireLock(&api.Variable{Path: "read/a"}, nil)
	must(t, err)
	secret := a.makeToken(api.ACLToken{Type: "client", Policies: []string{"app"}}).SecretID
	client, err := api.NewClient(&api.Config{Address: a.URL, SecretID: secret})
	must(t, err)
	vars := client.Variables()

	read, _, err := vars.Read("read/a", nil)
	must(t, err)
	require.Equal(t, "hush", read.Items["k"])
	require.Nil(t, read.Lock, "a reader could release the lock")
	list, _, err := vars.List(&api.QueryOptions{Namespace: "*"})
	must(t, err)
	require.Equal(t, []*api.VariableMetadata{read.Metadata()}, list)
	list, _, err = vars.List(&api.QueryOptions{Filter: `Lock.ID matches "."`})
	require.Empty(t, list, "a filter saw the lock (%v)", err)
	found, _, err := client.Search().FuzzySearch("/a", contexts.Variables, nil)
	must(t, err)
	require.Equal(t, []api.FuzzyMatch{{ID: "read/a", Scope: []string{"default", "read/a"}}}, found.Matches[contexts.Variables])

	// Neither a conflict nor a lock shows a writer the items.
	_, _, err = vars.CheckedCreate(&api.Variable{Path: "drop/a", Items: read.Items}, nil)
	conflict, ok := errors.AsType[api.ErrCASConflict](err)
	require.True(t, ok, "got %v", err)
	require.Empty(t, conflict.Conflict.Items)
	locked, _, err := vars.AcquireLock(&api.Variable{Path: "drop/a"}, nil)
	must(t, err)
	require.Empty(t, locked.Items)

	_, _, err = vars.Read("drop/a", nil)
	refusedWith(t, err, "403")
	_, err = vars.Delete("drop/a", nil)
	refusedWith(t, err, "403")
	_, _, err = vars.Create(&api.Variable{Namespace: "other", Path: "drop/a", Items: read.Items}, nil)
	refusedWith(t, err, "403")
}

func TestRedactedSnapshotHasNoKeyOrToken(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn)
	_, err := a.putVariable("a", "1")
	must(t, err)
	file, old := filepath.Join(a.Dir, "saved"), a.Token
	must(t, os.WriteFile(file, backUp(t, a, nil).Bytes(), 0o644))
	holds := func(secret string) bool {
		saved, err := os.ReadFile(file)
		must(t, err)
		return strings.Contains(stateIn(t, bytes.NewReader(saved)), secret)
	}
	require.True(t, holds(old) && holds(rsaKeyStart))
	must(t, a.command("", "operator", "snapshot", "redact", file).Run())
	require.False(t, holds(old) || holds(rsaKeyStart))
	for path, want := range map[string]fs.FileMode{file: 0o600, a.Dir + "/data/server/snapshots": 0o700} {
		info, err := os.Stat(path)
		must(t, err)
		require.Equal(t, want, info.Mode().Perm(), path)
	}

	must(t, a.command("", "operator", "snapshot", "restore", "-token", old, file).Run())
	require.Error(t, a.knows(old))
	must(t, a.bootstrap())
	refusedWith(t, a.hasVariable("a", "1"), "redacted snapshot")
	_, err = a.putVariable("a", "2")
	must(t, errors.Join(err, a.hasVariable("a", "2")))
}
