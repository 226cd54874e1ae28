package network

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/netns"
)

const leaseFormat = 1

// A lease is all that it takes to find an allocation's network, or to remove it. Its field names are the stored format.
type lease struct {
	Format int
	Alloc  model.ID
	Boot   string
	Mode   string
	Owner  string // the driver that makes the namespace, if one does
	Ports  []mapping
	CNI    *attachment

	Network  driver.Network
	Identity uint64 // of the namespace

	Ready  bool
	Status model.NetworkStatus
	DNS    driver.DNS // as a plugin gave it
}

// A mapping takes a port of the machine to one of an allocation, for TCP and UDP.
type mapping struct {
	IP              netip.Addr // or else every address
	Outside, Inside uint16
	Static          bool
}

func (l *lease) hasNamespace(boot string) bool {
	return l.Boot == boot && l.Identity != 0 && netns.Identify(l.Network.Namespace) == l.Identity
}

func (l *lease) intact(boot string) bool { return l.Ready && l.hasNamespace(boot) }

func readLeases(dir string) (map[model.ID]*lease, error) {
	leases := map[model.ID]*lease{}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		id, err := model.ParseID(file.Name())
		name := filepath.Join(dir, file.Name())
		if err != nil {
			_ = os.Remove(name) // a draft, which does no harm if it stays
			continue
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		l := &lease{Alloc: id}
		// One that was not synced may be empty after a reboot, which has also undone all that it stood for.
		if json.Unmarshal(text, l) == nil && l.Format > leaseFormat {
			return nil, fmt.Errorf("%s has format %d, which takes a newer muster", name, l.Format)
		}
		leases[id] = l
	}
	return leases, nil
}

func (m *Manager) lease(alloc model.ID) *lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leases[alloc]
}

func (m *Manager) fileOf(alloc model.ID) string { return filepath.Join(m.host.Dir, alloc.String()) }

// keep stores a lease. It syncs only for what a reboot does not undo: a plugin's records and an engine's containers.
func (m *Manager) keep(l lease) error {
	m.mu.Lock()
	m.leases[l.Alloc] = &l
	m.mu.Unlock()
	text, err := json.Marshal(l)
	if err = errors.Join(err, os.MkdirAll(m.host.Dir, 0o700)); err != nil {
		return err
	}
	if l.CNI != nil || l.Owner != "" {
		return atomicfile.Write(m.fileOf(l.Alloc), text)
	}
	return atomicfile.WriteUnsynced(m.fileOf(l.Alloc), text)
}

func (m *Manager) forget(alloc model.ID) error {
	if err := os.Remove(m.fileOf(alloc)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.leases, alloc)
	return nil
}
