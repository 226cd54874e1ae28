//go:build linux

package node_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
)

// sequence is what seq prints.
func sequence(last int) string {
	var text []byte
	for i := range last {
		text = append(strconv.AppendInt(text, int64(i+1), 10), '\n')
	}
	return string(text)
}

func TestFollowAcrossRotation(t *testing.T) {
	r := startRig(t)
	proceed := r.line()
	alloc := newAlloc(model.Batch, shell("t", "echo first; read x < %s; echo second; read x < %[1]s; seq 500000", proceed))
	r.node.Assign([]*model.Alloc{alloc}, nil)
	var log strings.Builder
	sizes := map[string]int64{}
	q := node.LogQuery{Alloc: alloc.ID, Task: "t", Stream: "stdout", Follow: true}
	require.NoError(t, r.node.Logs(t.Context(), q, func(file string, offset int64, data []byte) error {
		require.Equal(t, sizes[file], offset)
		sizes[file] += int64(len(data))
		if log.Write(data); log.String() == "first\n" || log.String() == "first\nsecond\n" {
			proceed.say() // so each part has to arrive while the task waits
		}
		return nil
	}))
	require.True(t, "first\nsecond\n"+sequence(500000) == log.String())
	require.Contains(t, sizes, "alloc/logs/t.stdout.3")
}

func TestLogLimitsAndOffsets(t *testing.T) {
	r := startRig(t)
	task := shell("t", "seq 500000; echo oops >&2")
	task.LogConfig.MaxFiles = 2
	alloc := newAlloc(model.Batch, task)
	r.run(alloc, model.AllocComplete)
	root, err := os.OpenRoot(filepath.Join(r.config.AllocDir, alloc.ID.String()))
	require.NoError(t, err)
	defer root.Close()
	names, err := fs.Glob(root.FS(), "alloc/logs/*")
	require.NoError(t, err)
	require.Equal(t, []string{"alloc/logs/t.stderr.0", "alloc/logs/t.stdout.2", "alloc/logs/t.stdout.3"}, names)
	info, err := root.Stat(names[1])
	require.NoError(t, err)
	require.LessOrEqual(t, info.Size(), int64(1<<20))

	kept := r.stdout(alloc, "t")
	require.True(t, strings.HasSuffix(sequence(500000), kept))
	for _, offset := range []int{0, 7, int(info.Size()), 1<<20 + 1, len(kept), 1 << 30} {
		n := min(offset, len(kept))
		for fromEnd, want := range map[bool]string{false: kept[n:], true: kept[len(kept)-n:]} {
			got, err := r.read(node.LogQuery{Alloc: alloc.ID, Task: "t", Stream: "stdout", Offset: int64(offset), FromEnd: fromEnd})
			require.NoError(t, err)
			require.True(t, want == got, "offset %d, from the end %v", offset, fromEnd)
		}
	}
}

func TestLogErrors(t *testing.T) {
	r := startRig(t)
	quiet := shell("quiet", "echo unheard")
	quiet.LogConfig.Disabled = true
	alloc := newAlloc(model.Service, shell("t", "true"), hooked(shell("init", "exit 1"), "prestart", false), hooked(quiet, "prestart", false))
	r.run(alloc, model.AllocFailed)
	for q, kind := range map[node.LogQuery]error{
		{Alloc: model.NewID(), Task: "t", Stream: "stdout"}:          model.ErrNotFound,
		{Alloc: alloc.ID, Task: "t", Stream: "stdout"}:               model.ErrNotFound,
		{Alloc: alloc.ID, Task: "t", Stream: "stdout", Follow: true}: nil,
		{Alloc: alloc.ID, Task: "nope", Stream: "stdout"}:            model.ErrInvalid,
		{Alloc: alloc.ID, Task: "init", Stream: "stdin"}:             model.ErrInvalid,
		{Alloc: alloc.ID, Task: "quiet", Stream: "stdout"}:           model.ErrInvalid,
	} {
		_, err := r.read(q)
		require.ErrorIs(t, err, kind, "%+v", q)
	}
}

func TestLogsStayInsideTheFolder(t *testing.T) {
	r := startRig(t)
	outside := filepath.Join(r.dir, "outside")
	require.NoError(t, os.WriteFile(outside, []byte("private"), 0o600))
	alloc := newAlloc(model.Batch, shell("t", "ln -s %s ../alloc/logs/t.stdout.1; mkfifo ../alloc/logs/t.stderr.1; seq 300000; seq 300000 >&2", outside))
	r.run(alloc, model.AllocComplete)
	for _, stream := range []string{"stdout", "stderr"} {
		log, err := r.read(node.LogQuery{Alloc: alloc.ID, Task: "t", Stream: stream})
		require.Error(t, err)
		require.NotContains(t, log, "private")
	}
	text, err := os.ReadFile(outside)
	require.NoError(t, err)
	require.Equal(t, "private", string(text))
}
