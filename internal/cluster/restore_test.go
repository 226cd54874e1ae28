package cluster

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func (l *loner) archive() *bytes.Buffer {
	archive, err := l.Archive()
	ok(l.t, err)
	defer archive.Close()
	var whole bytes.Buffer
	_, err = archive.WriteTo(&whole)
	ok(l.t, err)
	return &whole
}

func savedState(t *testing.T, state *store.Snapshot) []byte {
	var saved bytes.Buffer
	ok(t, store.Save(state, &saved))
	return saved.Bytes()
}

func newerState(t *testing.T) []byte {
	contents, err := (&store.Contents{Format: store.FormatLevel + 1}).MarshalMsg(nil)
	ok(t, err)
	var saved bytes.Buffer
	compressed := s2.NewWriter(&saved)
	_, err = compressed.Write(msgp.AppendBytes(nil, contents))
	ok(t, errors.Join(err, compressed.Close()))
	return saved.Bytes()
}

// wrap makes an archive of one state, with the checksum of another.
func wrap(t *testing.T, state, summed []byte) []byte {
	var whole bytes.Buffer
	zipped := gzip.NewWriter(&whole)
	files := tar.NewWriter(zipped)
	add := func(name string, content []byte) {
		ok(t, files.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
		_, err := files.Write(content)
		ok(t, err)
	}
	add("meta.json", []byte("{}"))
	add("state.bin", state)
	add("SHA256SUMS", fmt.Appendf(nil, "%x  state.bin\n%x  meta.json\n", sha256.Sum256(summed), sha256.Sum256([]byte("{}"))))
	ok(t, errors.Join(files.Close(), zipped.Close()))
	return whole.Bytes()
}

func TestBadArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	l := startLoner(t, t.TempDir())
	l.put(0, "a")
	sound, state := l.archive().Bytes(), savedState(t, l.Store.Snapshot())
	l.put(0, "b")
	refused := func(archive []byte, want string) {
		t.Helper()
		_, err := l.Restore(t.Context(), bytes.NewReader(archive))
		if failsWith(t, err, want); !errors.Is(err, model.ErrInvalid) {
			t.Fatalf("%v is not the caller's fault", err)
		}
	}
	const gzipHeader = 16 // has bits that nothing reads
	for offset := gzipHeader; offset < len(sound); offset += 37 {
		refused(sound[:offset], "cut short")
		flipped := bytes.Clone(sound)
		flipped[offset] ^= 1
		refused(flipped, "")
	}
	refused(nil, "cut short")
	refused(sound[:len(sound)-1], "cut short")
	refused([]byte("job \"web\" {}\n"), "is not a snapshot")
	refused(wrap(t, state, nil), "checksum of state.bin")
	for want, state := range map[string][]byte{
		"Nomad's":          []byte("\x80\x02\x82"),
		"run a newer one":  newerState(t),
		"cannot read":      state[:len(state)/2],
		"holds no cluster": savedState(t, store.New().Snapshot()),
	} {
		refused(wrap(t, state, state), want)
	}
	if l.holds("a", "b"); l.Store.Snapshot().Floor != 0 {
		t.Error("something was restored")
	}
}

func TestRestoreRestartsControllersOnNewState(t *testing.T) {
	t.Parallel()
	source := startLoner(t, t.TempDir())
	source.put(0, "kept")

	dir, runs := t.TempDir(), make(chan uint64, 2)
	l := startLoner(t, dir, func(ctx context.Context, log store.Writer) error {
		index, err := log.Write(ctx, &store.Found{})
		runs <- index
		<-ctx.Done()
		return err
	})
	<-runs
	before := l.put(0, "lost")
	restored, err := l.Restore(t.Context(), source.archive())
	ok(t, err)
	if again := <-runs; restored <= before || again <= restored {
		t.Errorf("the indexes went from %d to %d, and then to %d", before, restored, again)
	}
	l.holds("kept")
	l.stop()
	if l = startLoner(t, dir); l.Store.Snapshot().Floor != restored {
		t.Errorf("after a restart the floor is %d, want %d", l.Store.Snapshot().Floor, restored)
	}
	l.holds("kept")
}

func TestInspectCountsRows(t *testing.T) {
	t.Parallel()
	l := startLoner(t, t.TempDir())
	index := l.put(50<<10, "a", "b", "c")
	archive := l.archive()
	head, _ := io.ReadAll(io.LimitReader(bytes.NewReader(archive.Bytes()), 1200))
	found, err := Inspect(archive)
	ok(t, err)
	pools := slices.MaxFunc(found.Stats, func(a, b store.SectionStats) int { return cmp.Compare(a.Sum, b.Sum) })
	if pools.Count != 5 || pools.Sum < 150<<10 || found.Meta.Index < index || ArchiveSize(head) != found.Meta.Size {
		t.Errorf("got %+v, and from its head the size %d", found, ArchiveSize(head))
	}
}
