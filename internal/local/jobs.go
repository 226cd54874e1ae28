package local

import (
	"slices"

	"github.com/muster/muster/internal/model"
)

// noteJobs keeps the Consul services that jobs run on this node, and their checks, to be shown beside the agent's own.
func (s *State) noteJobs(held *Held) {
	others := func(job *model.JobOrigin) bool { return job == nil || job.Hidden() }
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.jobs.Services
	s.jobs.Services = slices.DeleteFunc(slices.Clone(held.Services), func(row *model.CatalogService) bool { return others(row.Job) })
	s.jobs.Checks = slices.DeleteFunc(slices.Clone(held.Checks), func(row *model.CatalogCheck) bool { return others(row.Job) })
	if !slices.EqualFunc(before, s.jobs.Services, (*model.CatalogService).Same) {
		s.announce()
	}
}
