package ui

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// maxPreview is how much of a file is shown, in bytes.
const maxPreview = 256 << 10

// A fileView is a folder or a file of an allocation's.
type fileView struct {
	Alloc   model.ID
	Path    string
	Way     []link
	Problem error
	File    fileRow
	Entries listing[fileRow]
	Text    string
	Binary  bool
	Cut     bool
}

type fileRow struct {
	api.AllocFileInfo
	URL string
}

func (f fileRow) Bytes() string          { return humanize.IBytes(uint64(f.Size)) }
func (f fileRow) Changed() model.Instant { return model.At(f.ModTime) }

// readFiles keeps the page's head where the node refuses, as it does for secrets.
func readFiles(v *visit, a *model.Alloc) (fileView, error) {
	f := fileView{Alloc: a.ID, Path: path.Clean("/" + v.PathValue("path"))}
	address := func(name string) string { return allocURL(a.ID) + "/fs" + escapeSegments(name) }
	for at := f.Path; at != "/"; at = path.Dir(at) {
		f.Way = slices.Insert(f.Way, 0, link{Label: path.Base(at), URL: address(at)})
	}
	f.Way = slices.Insert(f.Way, 0, link{Label: a.ID.Short(), URL: address("/")})

	if f.Problem = v.Ask(nomad("GET /v1/client/fs/stat/%s?path=%s", a.ID, f.Path), nil, &f.File.AllocFileInfo); f.Problem != nil {
		return f, nil
	}
	if !f.File.IsDir {
		var start []byte
		f.Problem = v.Ask(nomad("GET /v1/client/fs/readat/%s?path=%s&limit=%s", a.ID, f.Path, maxPreview), nil, &start)
		f.Text, f.Binary, f.Cut = strings.ToValidUTF8(string(start), "\uFFFD"), bytes.IndexByte(start, 0) >= 0, f.File.Size > maxPreview
		return f, nil
	}
	var entries []api.AllocFileInfo
	f.Problem = v.Ask(nomad("GET /v1/client/fs/ls/%s?path=%s", a.ID, f.Path), nil, &entries)
	f.Entries = list(v, nil, entries, func(e api.AllocFileInfo) fileRow { return fileRow{e, address(path.Join(f.Path, e.Name))} },
		empty{Icon: "folder", Title: "This folder is empty"})
	return f, nil
}
