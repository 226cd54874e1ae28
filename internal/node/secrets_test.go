//go:build linux

package node_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/supervisor"
	"github.com/muster/muster/internal/tmpfs"
)

func TestRebootRefillsTheSecrets(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	r := startRig(t)
	said := r.line()
	const report = `stat -f -c %%T $NOMAD_SECRETS_DIR; ls $NOMAD_SECRETS_DIR | grep api; `
	alloc := newAlloc(model.Service, shell("t", report+introduce+"exec sleep 1d", said))
	r.run(alloc, model.AllocRunning)
	task, keeper := said.process(), said.process()

	r.stop()
	keeper.kill(t)
	task.kill(t)
	tmpfs.UnmountAll(r.dir)
	entries, _ := filepath.Glob(r.journal() + "/*.run")
	require.Len(t, entries, 1)
	entry, err := os.ReadFile(entries[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(entries[0], bytes.ReplaceAll(entry, []byte(supervisor.BootID()), []byte("earlier")), 0o600))
	db, records, err := state.Open(r.config.StateDir, false)
	require.NoError(t, err)
	db.Start(func([]*state.Record, error) {})
	records[0].Boot = "earlier"
	db.Save(records[0])
	require.NoError(t, db.Close())

	r.start()
	said.process()
	r.halt(alloc)
	r.run(alloc, model.AllocComplete)
	require.Equal(t, "tmpfs\napi.sock\ntmpfs\napi.sock\n", r.stdout(alloc, "t"))
}
