// Package agenttoken holds the Consul tokens that an agent itself uses: those of its
// configuration, and over them those set through its API.
package agenttoken

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
)

// olderNames are those of Consul's earlier versions.
var olderNames = map[string]string{
	"acl_token": "default", "acl_agent_token": "agent", "acl_replication_token": "replication",
	"agent_master": "agent_recovery", "acl_agent_master_token": "agent_recovery",
}

func byName(t *config.AgentTokens) map[string]*model.Secret {
	return map[string]*model.Secret{
		"default": &t.Default, "agent": &t.Agent, "agent_recovery": &t.AgentRecovery,
		"replication": &t.Replication, "dns": &t.DNS, "config_file_service_registration": &t.Registration,
	}
}

// A Set is one agent's tokens.
type Set struct {
	path    string // of the file that keeps those set through the API, or ""
	current atomic.Pointer[config.AgentTokens]

	mu         sync.Mutex
	configured config.AgentTokens
	set        map[string]string
	followers  []func()
}

// Open returns the configured tokens, and those that the file at path has kept, unless that is "".
func Open(configured config.AgentTokens, path string) (*Set, error) {
	s := &Set{path: path}
	if path != "" {
		text, err := os.ReadFile(path)
		if err == nil && json.Unmarshal(text, &s.set) != nil { // whose error might quote a token
			err = fmt.Errorf("%s is damaged: remove it, and set the agent's tokens again", path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	s.Configure(configured)
	return s, nil
}

// Configure takes the tokens of a new configuration.
func (s *Set) Configure(configured config.AgentTokens) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.configured = configured
	s.publish()
}

// Put sets a token by its name in the API. If it cannot be saved, nothing changes.
func (s *Set) Put(name string, token model.Secret) error {
	name = cmp.Or(olderNames[name], name)
	if byName(new(config.AgentTokens))[name] == nil {
		return model.NotFoundf("Token %q is unknown", name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	set := map[string]string{}
	maps.Copy(set, s.set)
	set[name] = string(token)
	if s.path != "" {
		text, err := json.Marshal(set)
		if err == nil {
			err = atomicfile.Write(s.path, text)
		}
		if err != nil {
			return fmt.Errorf("cannot save the token: %w", err)
		}
	}
	s.set = set
	s.publish()
	return nil
}

func (s *Set) publish() {
	tokens := s.configured
	for name, field := range byName(&tokens) {
		if token, ok := s.set[name]; ok {
			*field = model.Secret(token)
		}
	}
	s.current.Store(&tokens)
	for _, follow := range s.followers {
		follow()
	}
}

// OnChange calls a function now, and whenever a token may have changed. It may read the tokens, and must not wait.
func (s *Set) OnChange(follow func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = append(s.followers, follow)
	follow()
}

// Default is for requests that come with no token.
func (s *Set) Default() model.Secret { return s.current.Load().Default }

// Agent is for keeping the agent's own node in the catalog.
func (s *Set) Agent() model.Secret { return cmp.Or(s.current.Load().Agent, s.Default()) }

// DNS is for DNS queries.
func (s *Set) DNS() model.Secret { return cmp.Or(s.current.Load().DNS, s.Default()) }

// Registration is for the services and checks of the configuration that name no token.
func (s *Set) Registration() model.Secret { return cmp.Or(s.current.Load().Registration, s.Default()) }

// Replication is for copying from the primary datacenter.
func (s *Set) Replication() model.Secret { return s.current.Load().Replication }

// IsRecovery reports whether a token is the one that opens this agent without the servers.
func (s *Set) IsRecovery(token model.Secret) bool {
	recovery := s.current.Load().AgentRecovery
	return recovery != "" && token.Hash() == recovery.Hash()
}
