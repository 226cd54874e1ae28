package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// An allocFile is a path in an allocation's folder.
type allocFile struct {
	*remoteCall
	alloc *api.Allocation
	path  string
}

func allocFS(c *remoteCall) func() error {
	exact := c.Flags.Bool("H", false, "Show sizes in bytes.")
	stat := c.Flags.Bool("stat", false, "Describe the file or folder itself.")
	follow := c.Flags.Bool("f", false, "Wait for more, until the file is deleted.")
	tail, find := c.tailFlags(), c.allocFlags()
	c.verboseFlag()

	list := func(files []*api.AllocFileInfo) {
		output.Table(c.Out, files, func(r *output.Record, file *api.AllocFileInfo) {
			size, name := humanize.IBytes(uint64(file.Size)), file.Name
			if *exact {
				size = fmt.Sprint(file.Size)
			}
			if file.IsDir {
				name += "/"
			}
			r.Add("Mode", file.FileMode)
			r.Add("Size", size)
			r.Add("Modified Time", output.Time(file.ModTime))
			if *stat {
				r.Add("Content Type", file.ContentType)
			}
			r.Add("Name", name)
		})
	}
	return func() (err error) {
		if err := tail.check(); err != nil {
			return err
		}
		f := allocFile{remoteCall: c, path: "/"}
		if len(c.Args) > 1 {
			f.path = c.Args[1]
		}
		if f.alloc, err = find(); err != nil {
			return err
		}
		info, _, err := c.api.AllocFS().Stat(f.alloc, f.path, f.query())
		switch {
		case err != nil:
			return err
		case *stat:
			list([]*api.AllocFileInfo{info})
			return nil
		case !info.IsDir:
			return f.print(info.Size, tail, *follow)
		}
		files, _, err := c.api.AllocFS().List(f.alloc, f.path, f.query())
		if err == nil {
			list(files)
		}
		return err
	}
}

func (f allocFile) query() *api.QueryOptions { return inNamespace(f.alloc.Namespace) }

// print prints the file, or its tail, up to the size that it had, and may go on from there.
func (f allocFile) print(size int64, tail tail, follow bool) error {
	if tail.wanted() {
		end, err := tail.read(func(length int64) ([]byte, error) { return f.readAt(size-min(length, size), min(length, size)) })
		if err != nil {
			return err
		}
		if _, err := f.Out.Write(end); err != nil || !follow {
			return err
		}
		return f.follow(size)
	}
	if follow {
		return f.follow(0)
	}
	whole, err := f.api.AllocFS().Cat(f.alloc, f.path, f.query())
	if err != nil {
		return err
	}
	defer whole.Close()
	_, err = io.Copy(f.Out, whole)
	return err
}

func (f allocFile) readAt(offset, length int64) ([]byte, error) {
	if length == 0 { // which to the API means no limit
		return nil, nil
	}
	part, err := f.api.AllocFS().ReadAt(f.alloc, f.path, offset, length, f.query())
	if err != nil {
		return nil, err
	}
	defer part.Close()
	return io.ReadAll(part)
}

func (f allocFile) follow(offset int64) error {
	frames, failed := f.api.AllocFS().Stream(f.alloc, f.path, api.OriginStart, offset, nil, f.query())
	if frames != nil {
		for frame := range frames {
			if frame.FileEvent != "" {
				f.Warn(f.path + ": " + frame.FileEvent)
			}
			if _, err := f.Out.Write(frame.Data); err != nil {
				return err
			}
		}
	}
	switch err := <-failed; {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the connection to the allocation's node was lost, or the token has changed or expired")
	default:
		return err
	}
}
