package local

import (
	"slices"

	"github.com/muster/muster/internal/model"
)

// OfJobs returns the Consul services that jobs run on this node, and their checks, as the catalog last had them.
func (s *State) OfJobs() ([]*model.CatalogService, []*model.CatalogCheck) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs.Services, s.jobs.Checks
}

func (s *State) noteJobs(held *Held) {
	others := func(job *model.JobOrigin) bool { return job == nil || job.Hidden() }
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs.Services = slices.DeleteFunc(slices.Clone(held.Services), func(row *model.CatalogService) bool { return others(row.Job) })
	s.jobs.Checks = slices.DeleteFunc(slices.Clone(held.Checks), func(row *model.CatalogCheck) bool { return others(row.Job) })
}
