package local

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

// aliasPatience is how many reads in a row may fail before an alias turns critical,
// so that an election does not take services out.
const aliasPatience = 3

func (s *State) startAlias(c *check) {
	if c.AliasNode == "" {
		s.aliases[c] = true
		return
	}
	s.work.Go(func() { s.followRemoteAlias(c) })
}

// followLocalAliases repeats while a status turns, since an alias may follow another, but not for ever.
func (s *State) followLocalAliases() {
	for range len(s.aliases) {
		turned := false
		for c := range s.aliases {
			followed := append(s.latest(s.bound[c.AliasService]), s.latest(s.bound[""])...)
			turned = s.record(c, s.aliased(c, s.services[c.AliasService] != nil, followed), c.verdict.Output == "") || turned
		}
		if !turned {
			return
		}
	}
}

func (s *State) followRemoteAlias(c *check) {
	var index uint64
	for failures := 0; ; {
		held, next, err := s.config.Catalog.Read(c.ctx, s.tokenOf(c.Token, c.fromFile), c.AliasNode, index)
		if index = next; err == nil {
			found := held.Node != nil && (c.AliasService == "" ||
				slices.ContainsFunc(held.Services, func(service *model.CatalogService) bool { return service.ID == c.AliasService }))
			failures = 0
			s.while(c, func() { s.judge(c, s.aliased(c, found, held.Checks), c.verdict.Output == "") })
			continue
		}
		if index, failures = 0, failures+1; failures >= aliasPatience {
			s.while(c, func() {
				s.judge(c, verdict{model.Critical, "Failure checking aliased node or service: " + err.Error()}, false)
			})
		}
		if !retry.Sleep(c.ctx, backoff(failures)) {
			return
		}
	}
}

// aliased is the worst of the checks of the alias's target and of that target's node.
func (s *State) aliased(c *check, found bool, checks []*model.CatalogCheck) verdict {
	switch {
	case !found && c.AliasService != "":
		return verdict{model.Critical, fmt.Sprintf("Service %s could not be found on node %s", c.AliasService, cmp.Or(c.AliasNode, s.config.NodeName))}
	case !found:
		return verdict{model.Critical, fmt.Sprintf("Node %s could not be found", c.AliasNode)}
	}
	worst := verdict{model.Passing, "No checks found."}
	for _, other := range checks {
		itself := other.ID == c.ID && model.Fold(other.Node) == model.Fold(s.config.NodeName)
		switch {
		case itself, other.ServiceID != "" && other.ServiceID != c.AliasService:
		case worst.Status.Worse(other.Status) != worst.Status:
			worst = verdict{other.Status, fmt.Sprintf("Aliased check %q failing: %s", other.Name, other.Output)}
		case worst.Status == model.Passing:
			worst.Output = "All checks passing."
		}
	}
	return worst
}
