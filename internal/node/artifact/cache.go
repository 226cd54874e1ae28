package artifact

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A cache keeps the downloads that have a checksum, and drops those used longest ago.
// Its folder is all its state. Each use checks the file again, so none needs to be synced.
type cache struct {
	kept, drafts string // folders
	size         uint64
	prepare      func() error

	mu   sync.Mutex
	busy map[string]chan struct{} // by file; closed when its download has ended
}

func newCache(dir string, size uint64) *cache {
	c := &cache{kept: filepath.Join(dir, "kept"), drafts: filepath.Join(dir, "drafts"), size: size, busy: map[string]chan struct{}{}}
	sweep := sync.OnceFunc(func() { // what an earlier agent left
		_ = os.RemoveAll(c.drafts)
		c.trim()
	})
	c.prepare = func() error {
		sweep()
		return errors.Join(os.MkdirAll(c.kept, 0o700), os.MkdirAll(c.drafts, 0o700))
	}
	return c
}

// get returns a file that has the checksum, open at its start. Tasks that want the same one at once share a download.
func (c *cache) get(ctx context.Context, from *source, want checksum, download func(*os.File) error) (*os.File, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	// With the address and credentials in the name, knowing a private file's checksum is no way to get it.
	name := filepath.Join(c.kept, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %q %q", want, from.url, from.header))))
	keep := want != nil && c.size > 0
	if keep {
		release, err := c.claim(ctx, name)
		if err != nil {
			return nil, err
		}
		defer release()
		if file, err := os.Open(name); err == nil {
			if want.verify(file) == nil {
				_ = os.Chtimes(name, time.Time{}, time.Now())
				return file, nil
			}
			_ = file.Close()
		}
	}
	file, err := os.CreateTemp(c.drafts, "")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if err = download(file); err == nil {
		err = want.verify(file)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	if info, err := file.Stat(); keep && err == nil && uint64(info.Size()) <= c.size && os.Rename(file.Name(), name) == nil {
		c.trim()
	}
	return file, nil
}

func (c *cache) claim(ctx context.Context, name string) (release func(), _ error) {
	for {
		c.mu.Lock()
		ended, taken := c.busy[name]
		if !taken {
			ended = make(chan struct{})
			c.busy[name] = ended
		}
		if c.mu.Unlock(); !taken {
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.busy, name)
				close(ended)
			}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ended:
		}
	}
}

// trim may remove a file that is being read, which its reader does not notice.
func (c *cache) trim() {
	entries, _ := os.ReadDir(c.kept)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total uint64
	for _, file := range files {
		if total += uint64(file.Size()); total > c.size {
			_ = os.Remove(filepath.Join(c.kept, file.Name()))
		}
	}
}
