package member

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
)

const format = 1

// A record is what a client keeps on its disk.
type record struct {
	Format  int
	ID      model.ID
	Secret  string
	Servers []string // RPC addresses

	path string
}

func openRecord(dir string) (*record, error) {
	r := &record{path: filepath.Join(dir, "member.json")}
	switch text, err := os.ReadFile(r.path); {
	case errors.Is(err, fs.ErrNotExist):
		r.Format, r.ID, r.Secret = format, model.NewID(), string(model.NewSecret())
		return r, r.save()
	case err != nil:
		return nil, err
	case json.Unmarshal(text, r) != nil || r.ID.IsZero() || r.Secret == "":
		return nil, fmt.Errorf("%s is damaged: delete it, and the agent will join as a new one", r.path)
	case r.Format > format:
		return nil, fmt.Errorf("%s has format %d and this muster reads up to %d; run a newer one", r.path, r.Format, format)
	}
	return r, nil
}

func (r *record) setServers(servers []string) error {
	if slices.Equal(r.Servers, servers) {
		return nil
	}
	r.Servers = servers
	return r.save()
}

func (r *record) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.path, text)
}
