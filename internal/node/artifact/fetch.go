package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// fetch puts a source's files in their place, within its protocol's time.
func (f *Fetcher) fetch(ctx context.Context, from *source, to *target) error {
	to.limits, to.subdir = &f.Settings, from.subdir
	if limit := map[string]time.Duration{"http": f.HTTPTimeout, "git": f.GitTimeout, "s3": f.S3Timeout}[from.protocol]; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than this node's limit of %v", limit))
		defer cancel()
	}
	var err error
	switch from.protocol {
	case "git":
		err = f.fetchRepository(ctx, from, to)
	case "s3":
		err = f.fetchFromBucket(ctx, from, to)
	default:
		if from.archive == "" && (from.mode == "dir" || from.mode == "any" && from.filename == "" && strings.HasSuffix(from.url.Path, "/")) {
			return refusal(`over HTTP a folder has to be an archive; for one file write mode = "file"`)
		}
		err = f.fetchFile(ctx, from, to, func() (io.ReadCloser, error) { return get(ctx, from.url, from.header, from.insecure) })
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// fetchFile is for one file, which may be an archive.
func (f *Fetcher) fetchFile(ctx context.Context, from *source, to *target, open func() (io.ReadCloser, error)) error {
	want, err := from.expected(ctx)
	if err != nil {
		return err
	}
	file, err := f.cache.get(ctx, from, want, func(file *os.File) error {
		body, err := open()
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = copyAtMost(ctx, file, body, f.MaxSize, 0)
		return err
	})
	if err != nil {
		return err
	}
	defer file.Close()
	name := cmp.Or(from.filename, path.Base("/"+from.url.Path))
	if from.archive == "" {
		to.limits = new(Settings) // its size was checked as it came
	} else if from.filename == "" {
		name = cmp.Or(strings.TrimSuffix(name, "."+from.archive), name)
	}
	return to.receive(ctx, from.mode == "file", unpack(file, from.archive, name))
}

// copyAtMost stops with an error once what it has copied and what was used before pass the limit.
func copyAtMost(ctx context.Context, to io.Writer, from io.Reader, limit, used uint64) (total uint64, _ error) {
	for total = used; ctx.Err() == nil; {
		n, err := io.CopyN(to, from, 1<<20)
		if total += uint64(n); limit > 0 && total > limit {
			return total, tooLarge(limit)
		}
		if errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
	return total, ctx.Err()
}

func tooLarge(limit uint64) error {
	return refusef("it is larger than this node's limit of %s", humanize.Bytes(limit))
}
