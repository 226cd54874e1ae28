package nomadapi

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// open opens the request's path in an allocation's folder.
func (a *API) open(r *route.Request) (*os.File, fs.FileInfo, error) {
	alloc, err := r.ID("alloc")
	if err != nil {
		return nil, nil, err
	}
	file, err := a.Node.Browse(alloc, r.Query.Get("path"))
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func newFileInfo(info fs.FileInfo) api.AllocFileInfo {
	return api.AllocFileInfo{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), FileMode: info.Mode().String(), ModTime: info.ModTime()}
}

func (a *API) listFiles(r *route.Request) ([]api.AllocFileInfo, error) {
	folder, info, err := a.open(r)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if !info.IsDir() {
		return nil, model.Invalidf("file %q is not a directory", r.Query.Get("path"))
	}
	entries, err := folder.Readdir(0)
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	list := make([]api.AllocFileInfo, len(entries))
	for i, entry := range entries {
		list[i] = newFileInfo(entry)
	}
	return list, err
}

func (a *API) statFile(r *route.Request) (api.AllocFileInfo, error) {
	file, info, err := a.open(r)
	if err != nil {
		return api.AllocFileInfo{}, err
	}
	defer file.Close()
	view := newFileInfo(info)
	if view.ContentType = "application/octet-stream"; !info.IsDir() {
		var start [512]byte
		n, _ := file.ReadAt(start[:], 0) // a shorter file gives an error too
		view.ContentType = http.DetectContentType(start[:n])
	}
	return view, nil
}

// readFile sends a file from its offset, up to any limit, as text: no browser may take a task's file for a page.
func (a *API) readFile(r *route.Request) (route.Stream, error) {
	offset, errOffset := r.Uint("offset")
	limit, errLimit := r.Uint("limit")
	return route.Stream{ContentType: "text/plain; charset=utf-8", Write: func(body *route.Body) error {
		file, info, err := a.open(r)
		if err != nil {
			return err
		}
		defer file.Close()
		if info.IsDir() {
			return model.Invalidf("file %q is a directory", r.Query.Get("path"))
		}
		length := min(int64(cmp.Or(limit, math.MaxInt64)), max(0, info.Size()-int64(offset)))
		_, err = io.Copy(body, io.NewSectionReader(file, int64(offset), length))
		return err
	}}, errors.Join(errOffset, errLimit)
}
