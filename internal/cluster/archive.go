package cluster

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/gzip"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// An Archive is a backup of the whole state. Its wrapping is Nomad's, so that the
// same tools can check it: a gzipped tar of meta.json, state.bin and SHA256SUMS.
type Archive struct {
	Index  uint64
	SHA256 []byte // of all that WriteTo writes

	meta    []byte
	state   *os.File
	size    int64
	sum     []byte // of the state
	created time.Time
}

// Archive saves the latest state. Close the result.
func (c *Cluster) Archive() (*Archive, error) {
	state, err := c.bestState()
	if err != nil {
		return nil, err
	}
	return c.archive(state)
}

func (c *Cluster) archive(state *store.Snapshot) (*Archive, error) {
	now, term := time.Now(), c.raft.CurrentTerm()
	return newArchive(c.config.Dir, state, raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: fmt.Sprintf("%d-%d-%d", term, state.Index, now.UnixMilli()),
		Index: state.Index, Term: term, Configuration: c.raft.GetConfiguration().Configuration(),
	}, now)
}

// newArchive saves a state to a scratch file in a folder.
func newArchive(dir string, state *store.Snapshot, meta raft.SnapshotMeta, created time.Time) (_ *Archive, err error) {
	a := &Archive{Index: state.Index, created: created}
	// The size and the checksums go before the data, which must not have to fit in memory.
	if a.state, err = scratchFile(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = a.Close()
		}
	}()
	hash := sha256.New()
	counted := &countingWriter{Writer: io.MultiWriter(a.state, hash)}
	if err := store.Save(state, counted); err != nil {
		return nil, err
	}
	a.size, a.sum = counted.n, hash.Sum(nil)
	meta.Size = a.size
	if a.meta, err = json.Marshal(meta); err != nil {
		return nil, err
	}
	hash.Reset()
	if _, err := a.WriteTo(hash); err != nil {
		return nil, err
	}
	a.SHA256 = hash.Sum(nil)
	return a, nil
}

// bestState is the latest state. A server applies its log only once a leader says how much of
// it is committed, so one that has restarted without a quorum takes all of it, as a recovery would.
func (c *Cluster) bestState() (state *store.Snapshot, err error) {
	if state = c.Store.Snapshot(); c.raft.CommitIndex() == 0 {
		if state, err = c.Store.Foresee(c.disk.log.commandsAfter); err != nil {
			return nil, err
		}
	}
	if store.Cluster.Get(state) == nil {
		return nil, model.Unavailablef("this server has no state to save yet")
	}
	return state, nil
}

// WriteTo writes the archive, the same each time.
func (a *Archive) WriteTo(to io.Writer) (int64, error) {
	counted := &countingWriter{Writer: to}
	zipped, err := gzip.NewWriterLevel(counted, gzip.NoCompression) // the state is compressed already
	if err != nil {
		return 0, err
	}
	files := tar.NewWriter(zipped)
	add := func(name string, size int64, content io.ReaderAt) error {
		if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: a.created}); err != nil {
			return err
		}
		_, err := io.Copy(files, io.NewSectionReader(content, 0, size))
		return err
	}
	sums := fmt.Appendf(nil, "%x  meta.json\n%x  state.bin\n", sha256.Sum256(a.meta), a.sum)
	err = errors.Join(
		add("meta.json", int64(len(a.meta)), bytes.NewReader(a.meta)),
		add("state.bin", a.size, a.state),
		add("SHA256SUMS", int64(len(sums)), bytes.NewReader(sums)),
		files.Close(), zipped.Close(),
	)
	return counted.n, err
}

// Check reads the archive as a restore would, without keeping what it holds.
func (a *Archive) Check() error {
	from, to := io.Pipe()
	var writing sync.WaitGroup
	defer writing.Wait()
	defer from.Close()
	writing.Go(func() {
		_, err := a.WriteTo(to)
		to.CloseWithError(err)
	})
	_, err := Inspect(from)
	return err
}

// Close frees the archive's space on disk.
func (a *Archive) Close() error { return a.state.Close() }
