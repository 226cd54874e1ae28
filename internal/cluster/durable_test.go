package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
)

// A loner is a cluster of one, whose rows are node pools.
type loner struct {
	*Cluster
	t    *testing.T
	stop func()
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// tryLoner returns once the server in a folder leads, or with the reason why it cannot.
func tryLoner(t *testing.T, dir string, controllers ...Controller) (*loner, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	mux := transport.NewMux(listener, nil, transport.Admission{})
	t.Cleanup(func() { _ = mux.Close() })
	c, err := Open(Config{
		Dir: dir, Address: listener.Addr().String(), Listener: mux.Listener(transport.Raft), StatusListener: mux.Listener(transport.Status),
		Gossip: gossip.Config{BindIP: "127.0.0.1", Advertise: "127.0.0.1", Name: "a", Self: gossip.Profile{Region: "global", Expect: 1, Format: store.FormatLevel, Version: "0.1.0"}},
		Dial:   (*transport.Credentials)(nil).Dial, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	l := &loner{c, t, sync.OnceFunc(func() { _, _ = mux.Close(), c.Close() })}
	t.Cleanup(l.stop)
	c.Lead(Duties{Controllers: controllers, Prepare: func(ctx context.Context, log store.Writer) error {
		_, err := log.Write(ctx, &store.Found{Scheduler: model.DefaultSchedulerConfig()})
		return err
	}})
	if _, err := c.AwaitLeader(t.Context()); err != nil {
		l.stop()
		return nil, err
	}
	return l, nil
}

func startLoner(t *testing.T, dir string, controllers ...Controller) *loner {
	t.Helper()
	l, err := tryLoner(t, dir, controllers...)
	ok(t, err)
	return l
}

func (l *loner) put(padding int, names ...string) (index uint64) {
	l.t.Helper()
	for _, name := range names {
		var err error
		index, err = l.Write(l.t.Context(), &store.PutPools{Pools: []model.NodePool{{Name: name, Meta: map[string]string{"x": strings.Repeat("x", padding)}}}})
		ok(l.t, err)
	}
	return index
}

func (l *loner) holds(want ...string) {
	l.t.Helper()
	var got []string
	for pool := range store.Pools.All(l.Store.Snapshot()) {
		if pool.Name != model.AllPool && pool.Name != model.DefaultPool {
			got = append(got, pool.Name)
		}
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("the server holds %q, want %q", got, want)
	}
}

// lastFile returns the last file that matches.
func lastFile(t *testing.T, pattern ...string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(pattern...))
	if len(found) == 0 {
		t.Fatalf("nothing matches %q", pattern)
	}
	return found[len(found)-1]
}

func flipByte(t *testing.T, path string, offset int) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	ok(t, err)
	defer file.Close()
	b := []byte{0}
	_, err = file.ReadAt(b, int64(offset))
	ok(t, err)
	_, err = file.WriteAt([]byte{b[0] ^ 1}, int64(offset))
	ok(t, err)
}

func withDisk(dir string, use func(*disk) error) error {
	d, err := openDisk(dir, hclog.NewNullLogger(), func(error) {})
	if err != nil {
		return err
	}
	return errors.Join(use(d), d.Close())
}

func readLog(dir string) (entries []raft.Log, err error) {
	err = withDisk(dir, func(d *disk) error {
		last, err := d.log.LastIndex()
		entries = make([]raft.Log, last)
		for i := range entries {
			err = errors.Join(err, d.log.GetLog(uint64(i+1), &entries[i]))
			entries[i] = raft.Log{Index: entries[i].Index, Term: entries[i].Term, Type: entries[i].Type, Data: entries[i].Data}
		}
		return err
	})
	return entries, err
}

func TestFlippedByteInLogIsHarmlessOrRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := startLoner(t, dir)
	l.put(0, "a", "b", "c")
	l.stop()
	want, err := readLog(dir)
	ok(t, err)
	segment := lastFile(t, dir, "log", "*.wal")
	content, err := os.ReadFile(segment)
	ok(t, err)
	used, refused := len(strings.TrimRight(string(content), "\x00")), 0
	for offset := range used {
		if offset%5 != 0 && offset < used-32 {
			continue
		}
		flipByte(t, segment, offset)
		if got, err := readLog(dir); err != nil {
			failsWith(t, err, "is damaged")
			refused++
		} else if !reflect.DeepEqual(got, want) {
			t.Fatalf("with byte %d of %d flipped, the log has %d entries of %d and no error", offset, used, len(got), len(want))
		}
		flipByte(t, segment, offset)
	}
	if refused == 0 {
		t.Error("no flip touched an entry")
	}
	startLoner(t, dir).holds("a", "b", "c") // refusing has destroyed nothing
}

func TestDamagedFolderIsRefused(t *testing.T) {
	flip := func(name string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			path := lastFile(t, dir, "snapshots", "*", name)
			info, err := os.Stat(path)
			ok(t, err)
			flipByte(t, path, int(info.Size()/2))
		}
	}
	remove := func(pattern string) func(*testing.T, string) {
		return func(t *testing.T, dir string) { ok(t, os.RemoveAll(lastFile(t, dir, pattern))) }
	}
	for name, c := range map[string]struct {
		damage func(t *testing.T, dir string)
		want   string
	}{
		"snapshot's state":   {flip("state.bin"), "is damaged (CRC mismatch)"},
		"snapshot's index":   {flip("meta.json"), "checksum of meta.json"},
		"snapshot half gone": {remove("snapshots/*/meta.json"), "is damaged"},
		"snapshot gone":      {remove("snapshots/*"), "in neither the log nor a snapshot"},
		"segment gone":       {remove("log/*.wal"), "were acknowledged and cannot be read"},
		"segment list gone":  {remove("log/wal-meta.db"), "is damaged"},
		"whole log gone":     {remove("log"), "has a snapshot but no log"},
		"newer entry":        {appendNewerEntry, "run a newer one"},
		"newer snapshot":     {addNewerSnapshot, "run a newer one"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			l := startLoner(t, dir)
			l.put(0, "a")
			_, err := l.Restore(t.Context(), l.archive()) // which leaves a snapshot and no log before it
			ok(t, err)
			l.put(0, "b")
			l.stop()
			c.damage(t, dir)
			_, err = tryLoner(t, dir)
			failsWith(t, err, c.want)
		})
	}
}

func appendNewerEntry(t *testing.T, dir string) {
	ok(t, withDisk(dir, func(d *disk) error {
		var last raft.Log
		index, _ := d.log.LastIndex()
		ok(t, d.log.GetLog(index, &last))
		return d.log.StoreLog(&raft.Log{Index: index + 1, Term: last.Term, Data: []byte{store.FormatLevel + 1}})
	}))
}

func addNewerSnapshot(t *testing.T, dir string) { addSnapshot(t, dir, 1, newerState(t)) }

// addSnapshot leaves the folder as a crash would just after taking in a snapshot from the leader.
func addSnapshot(t *testing.T, dir string, ahead uint64, state []byte) {
	ok(t, withDisk(dir, func(d *disk) error {
		var last raft.Log
		index, _ := d.log.LastIndex()
		ok(t, d.log.GetLog(index, &last))
		members := raft.Configuration{Servers: []raft.Server{{ID: d.serverID, Address: "127.0.0.1:1"}}}
		_, wire := raft.NewInmemTransport("")
		sink, err := d.snapshots.Create(raft.SnapshotVersionMax, index+ahead, last.Term, members, 1, wire)
		ok(t, err)
		_, err = sink.Write(state)
		return errors.Join(err, sink.Close())
	}))
}

func TestCrashBeforeReplacedLogIsDropped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := startLoner(t, dir)
	l.put(0, "a")
	l.stop()
	addSnapshot(t, dir, 100, savedState(t, l.Store.Snapshot()))
	l = startLoner(t, dir)
	l.put(0, "b")
	l.holds("a", "b")
}

func TestRestoreThatOthersNeverAdoptedStopsServer(t *testing.T) {
	t.Parallel()
	l := startLoner(t, t.TempDir())
	index, err := l.Restore(t.Context(), l.archive())
	ok(t, err)
	// A leader that knows nothing of the restore sends its own history.
	failsWith(t, l.disk.log.StoreLog(&raft.Log{Index: index - 1, Term: 9}), "never adopted")
	failsWith(t, l.Fault(), "never adopted")
}

func TestLogIsCompactedAndRestartHasEverything(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := startLoner(t, dir)
	settings := l.raft.ReloadableConfig()
	settings.TrailingLogs = 2
	ok(t, l.raft.ReloadConfig(settings))
	var names []string
	const padding = 60 << 10
	for len(names)*padding <= minBacklog {
		names = append(names, fmt.Sprintf("p%03d", len(names)))
	}
	l.put(padding, names...)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if first, _ := l.disk.log.FirstIndex(); first > 1 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the log has not been compacted")
		}
	}
	index := l.put(0, "z")
	l.stop()

	l = startLoner(t, dir)
	if l.holds(append(names, "z")...); l.Store.Snapshot().Index <= index {
		t.Errorf("the index fell from %d to %d", index, l.Store.Snapshot().Index)
	}
}
