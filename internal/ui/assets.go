package ui

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/muster/muster/internal/route"
)

const assetsPath = "/ui/assets/"

//go:embed assets
var assetFiles embed.FS

// assets gives each file in gzip, and an edition that changes with any of them.
var assets = sync.OnceValues(func() (packed map[string]func() []byte, edition string) {
	packed, sum := map[string]func() []byte{}, sha256.New()
	_ = fs.WalkDir(assetFiles, "assets", func(name string, _ fs.DirEntry, _ error) error {
		data, err := assetFiles.ReadFile(name)
		if err != nil { // a folder
			return nil
		}
		sum.Write(data)
		if name, isPacked := strings.CutSuffix(strings.TrimPrefix(name, "assets/"), ".gz"); isPacked {
			packed[name] = func() []byte { return data }
		} else {
			packed[name] = sync.OnceValue(func() []byte { return pack(data) })
		}
		return nil
	})
	return packed, hex.EncodeToString(sum.Sum(nil)[:5])
})

func assetURL(name string) string {
	_, edition := assets()
	return assetsPath + edition + "/" + name
}

func pack(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // to memory
	_ = w.Close()
	return packed.Bytes()
}

// serveAsset answers for any edition, since during an upgrade a page may come from a server of another.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	packed, edition := assets()
	asked, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, assetsPath), "/")
	if packed[name] == nil {
		route.Refuse(w, http.StatusNotFound, "the UI has no such file")
		return
	}
	if asked == edition {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", contentType(name))
	w.Header().Set("Vary", "Accept-Encoding")
	if acceptsGzip(r) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed[name]())
	} else if plain, err := gzip.NewReader(bytes.NewReader(packed[name]())); err == nil {
		_, _ = io.Copy(w, plain)
	}
}

// contentType does not ask the host's own table, which may be wrong about scripts.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".js", ".mjs":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "text/plain; charset=utf-8"
}
