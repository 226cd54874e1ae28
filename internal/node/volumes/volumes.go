// Package volumes keeps a node's host volumes, and shows them to its tasks.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/model"
)

// Config says which volumes a node has from the start, and how it makes more.
type Config struct {
	Static    map[string]model.NodeVolume
	Dir       string // where plugins are to make volumes
	PluginDir string
}

// A Set is all the host volumes of a node.
type Set struct {
	static  map[string]model.NodeVolume
	config  Config
	node    model.ID
	plugins atomic.Pointer[map[string]plugin]
	records string // the folder that has a file for each dynamic volume
	changed func()
	logger  *slog.Logger
	opened  []*model.HostVolume // those that are busy until Restore has come to them

	mu      sync.Mutex
	dynamic map[model.ID]*model.HostVolume
	broken  map[model.ID]error         // could not be restored
	busy    map[model.ID]chan struct{} // closed when the work on that volume ends
}

// Open finds the plugins and reads the records. Changed is called after each change of what Report returns.
// Call Restore next: no dynamic volume is mounted or changed until that has come to it.
func Open(config Config, records string, node model.ID, changed func(), logger *slog.Logger) (*Set, error) {
	for name, volume := range config.Static {
		if _, err := os.Stat(volume.Path); err != nil {
			return nil, fmt.Errorf("host_volume %q: %w", name, err)
		}
	}
	s := &Set{
		static: config.Static, config: config, node: node, records: records, changed: changed, logger: logger,
		dynamic: map[model.ID]*model.HostVolume{}, broken: map[model.ID]error{}, busy: map[model.ID]chan struct{}{},
	}
	if err := s.FindPlugins(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(records)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" { // a draft that a crash left
			continue
		}
		volume, err := readRecord(filepath.Join(records, file.Name()))
		if err != nil {
			return nil, err
		}
		if _, hides := s.static[volume.Name]; hides {
			logger.Warn("a host_volume block is ignored, since a dynamic volume has its name", "name", volume.Name, "volume", volume.ID)
		}
		s.dynamic[volume.ID], s.busy[volume.ID] = volume, make(chan struct{})
		s.opened = append(s.opened, volume)
	}
	return s, nil
}

// Restore has each volume's plugin create it again, which after a reboot mounts it again.
// A volume stays in the Report meanwhile, so that the agent's restart moves no allocation.
func (s *Set) Restore(ctx context.Context) {
	var restoring sync.WaitGroup
	for _, volume := range s.opened {
		restoring.Go(func() {
			defer s.release(volume.ID)
			if _, _, err := s.realize(ctx, *volume, volume); err != nil && ctx.Err() == nil {
				s.logger.Error("cannot restore a host volume; create or register it again with its ID", "volume", volume.ID, "name", volume.Name, "error", err)
				s.edit(func() { s.broken[volume.ID] = err })
			}
		})
	}
	restoring.Wait()
}

// Report returns the volumes that can be mounted.
func (s *Set) Report() map[string]model.NodeVolume {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := map[string]model.NodeVolume{}
	maps.Copy(report, s.static)
	for id, volume := range s.dynamic {
		if report[volume.Name] = (model.NodeVolume{Path: volume.HostPath, ID: id}); s.broken[id] != nil {
			delete(report, volume.Name)
		}
	}
	if len(report) == 0 {
		return nil
	}
	return report
}

// FindPlugins looks for the plugins anew.
func (s *Set) FindPlugins() error {
	plugins, err := findPlugins(s.config, s.node, s.logger)
	if err == nil {
		s.plugins.Store(&plugins)
	}
	return err
}

// Attributes name the plugins and their versions.
func (s *Set) Attributes() map[string]string {
	attributes := map[string]string{}
	for name, p := range *s.plugins.Load() {
		attributes[model.VolumePluginAttribute(name)] = p.version()
	}
	return attributes
}

// Put makes, registers or changes a volume, and returns it with its path and capacity.
func (s *Set) Put(ctx context.Context, volume model.HostVolume) (_ *model.HostVolume, warnings []string, err error) {
	old, err := s.acquire(ctx, volume.ID)
	if err != nil {
		return nil, nil, err
	}
	defer s.release(volume.ID)
	made, warnings, err := s.realize(ctx, volume, old)
	if err != nil {
		return nil, nil, err
	}
	// The servers give a name away only once they have forgotten its last holder.
	for _, namesake := range s.named(made.Name) {
		if namesake != made.ID {
			err = errors.Join(err, s.forget(namesake))
		}
	}
	if err == nil {
		err = s.save(made)
	}
	return made, warnings, err
}

func (s *Set) realize(ctx context.Context, volume model.HostVolume, old *model.HostVolume) (_ *model.HostVolume, warnings []string, err error) {
	if volume.PluginID == "" {
		_, err = os.Stat(volume.HostPath)
		return &volume, nil, err
	}
	p, err := s.plugin(volume.PluginID)
	if err == nil {
		warnings, err = p.create(ctx, &volume, old)
	}
	return &volume, warnings, err
}

// Delete has a volume's plugin destroy it, and forgets it. One that was registered keeps its data.
// With force it is forgotten even if the plugin fails.
func (s *Set) Delete(ctx context.Context, volume *model.HostVolume, force bool) error {
	known, err := s.acquire(ctx, volume.ID)
	if err != nil {
		return err
	}
	defer s.release(volume.ID)
	if known != nil {
		volume = known
	}
	if volume.PluginID != "" && volume.HostPath != "" {
		p, err := s.plugin(volume.PluginID)
		if err == nil {
			err = p.delete(ctx, volume)
		}
		if err != nil && !force {
			return err
		} else if err != nil {
			s.logger.Warn("a host volume is forgotten, but its data may be left", "volume", volume.ID, "path", volume.HostPath, "error", err)
		}
	}
	return s.forget(volume.ID)
}

// locate returns the path of a volume that an allocation was given, once it has been restored.
func (s *Set) locate(ctx context.Context, use model.VolumeUse) (model.NodeVolume, error) {
	if use.ID.IsZero() {
		volume, ok := s.static[use.Name]
		if !ok {
			return volume, errors.New("it is no longer in this node's configuration")
		}
		return volume, nil
	}
	volume, err := s.acquire(ctx, use.ID)
	if err != nil {
		return model.NodeVolume{}, err
	}
	defer s.release(use.ID)
	if volume == nil {
		return model.NodeVolume{}, errors.New("this node no longer has it")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return model.NodeVolume{Path: volume.HostPath, ID: use.ID}, s.broken[use.ID]
}

func (s *Set) plugin(name string) (plugin, error) {
	plugins := *s.plugins.Load()
	if p := plugins[name]; p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("this node has no host volume plugin %q, only %v", name, slices.Sorted(maps.Keys(plugins)))
}

// acquire waits until nothing else works on a volume, and returns it if it exists.
func (s *Set) acquire(ctx context.Context, id model.ID) (*model.HostVolume, error) {
	for ctx.Err() == nil {
		s.mu.Lock()
		done, volume := s.busy[id], s.dynamic[id]
		if done == nil {
			s.busy[id] = make(chan struct{})
		}
		if s.mu.Unlock(); done == nil {
			return volume, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (s *Set) release(id model.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.busy[id])
	delete(s.busy, id)
}

func (s *Set) named(name string) (ids []model.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, volume := range s.dynamic {
		if volume.Name == name {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *Set) edit(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	s.changed()
}
