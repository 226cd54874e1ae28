// Package local is the services and checks that are registered with one agent.
//
// The agent is the authority on them. It keeps them on its own disk, runs the checks
// and makes the catalog agree, so it goes on working while there is no leader.
package local

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// Config is what the state needs of its agent.
type Config struct {
	NodeName string
	NodeID   string
	Path     string // of the file that keeps registrations; none are kept if it is empty
	Catalog  Catalog
	// AgentToken is for reading the node and for removing what nobody here registered.
	AgentToken func() model.Secret
	// FileToken is for definitions in files that bring none.
	FileToken func() model.Secret
	Logger    *slog.Logger

	ScriptChecks      bool          // from anywhere
	LocalScriptChecks bool          // from files
	MaxOutput         int           // of a check, in bytes
	OutputInterval    time.Duration // how long a change of a check's output alone waits
	SidecarPorts      [2]int        // the first and the last
}

// State is an agent's registrations.
type State struct {
	config Config
	ctx    context.Context
	stop   context.CancelFunc
	work   sync.WaitGroup

	discardOutput atomic.Bool

	mu       sync.Mutex
	disk     disk
	node     Description
	services map[string]*service
	checks   map[string]*check
	bound    map[string]map[string]*check // by service ID; the node's own are under ""
	aliases  map[*check]bool              // those that follow this agent's own checks
	changed  chan struct{}                // closed when a service changes
	syncer   syncer
	jobs     Held // only to be shown
}

type service struct {
	Row     model.CatalogService
	Token   string
	Sidecar bool `json:",omitzero"` // it came with another's definition, and goes with it

	fromFile bool
	unsent   bool // its tags are newer than the catalog's
}

// Definitions are the services, checks and node of the configuration files.
type Definitions struct {
	Services []*registration.Service
	Checks   []*registration.Check
	Node     Description
	// DiscardOutput keeps what checks print out of their rows.
	DiscardOutput bool
}

// Open starts the checks of the files and of what the last run registered, and anti-entropy.
func Open(config Config, files Definitions) (*State, error) {
	s := &State{
		config: config, services: map[string]*service{}, checks: map[string]*check{},
		bound: map[string]map[string]*check{}, aliases: map[*check]bool{}, changed: make(chan struct{}),
		disk: disk{path: config.Path}, syncer: newSyncer(), node: files.Node,
	}
	s.discardOutput.Store(files.DiscardOutput)
	s.ctx, s.stop = context.WithCancel(context.Background())
	if err := s.restore(files); err != nil {
		_ = s.Close()
		return nil, err
	}
	s.work.Go(s.synchronize)
	return s, nil
}

// Close stops the checks and anti-entropy. It leaves the catalog as it is.
func (s *State) Close() error {
	s.mu.Lock()
	s.stop()
	for _, c := range s.checks {
		s.halt(c)
	}
	err := s.disk.close(s.checks)
	s.mu.Unlock()
	s.work.Wait()
	return err
}

// Services returns the instances in order of ID, and then those of jobs.
func (s *State) Services() []*model.CatalogService {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := make([]*model.CatalogService, 0, len(s.services))
	for _, id := range slices.Sorted(maps.Keys(s.services)) {
		rows = append(rows, new(s.services[id].Row))
	}
	return append(rows, s.jobs.Services...)
}

// Service returns an instance or nil, and a channel that is closed when it may have changed.
func (s *State) Service(id string) (*model.CatalogService, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.services[id]; found != nil {
		return new(found.Row), s.changed
	}
	if i := slices.IndexFunc(s.jobs.Services, func(row *model.CatalogService) bool { return row.ID == id }); i >= 0 {
		return s.jobs.Services[i], s.changed
	}
	return nil, s.changed
}

// Checks returns the checks in order of ID, with their latest output, and then those of jobs.
func (s *State) Checks() []*model.CatalogCheck {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(s.latest(s.checks), s.jobs.Checks...)
}

// ChecksOf is Checks for those that decide an instance's health: its own, then the node's.
func (s *State) ChecksOf(serviceID string) []*model.CatalogCheck {
	s.mu.Lock()
	defer s.mu.Unlock()
	ofJob := slices.DeleteFunc(slices.Clone(s.jobs.Checks), func(row *model.CatalogCheck) bool { return row.ServiceID != serviceID })
	return slices.Concat(s.latest(s.bound[serviceID]), ofJob, s.latest(s.bound[""]))
}

func (s *State) latest(checks map[string]*check) []*model.CatalogCheck {
	rows := make([]*model.CatalogCheck, 0, len(checks))
	for _, id := range slices.Sorted(maps.Keys(checks)) {
		rows = append(rows, new(s.row(checks[id], checks[id].latest())))
	}
	return rows
}

func (s *State) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}
