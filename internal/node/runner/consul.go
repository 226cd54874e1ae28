package runner

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
)

// Hear takes a Consul agent's news of the external services of a record. Most news is none, and is not stored.
func (r *Runner) Hear(offered *state.Record, news consullink.News) {
	now, _ := r.look()
	next := now
	next.Tasks, next.Services = slices.Clone(now.Tasks), cloneServices(now.Services)
	if next.hear(offered, news); next.consulAway != now.consulAway || !reflect.DeepEqual(next.Services, now.Services) {
		r.update(func(s *situation) { s.hear(offered, news) })
	}
}

func (s *situation) hear(offered *state.Record, news consullink.News) {
	s.noteOutage(news.Outage)
	versions := map[string]uint64{}
	for i, service := range offered.Services {
		versions[services.ConsulID(s.Alloc, &offered.Services[i])] = service.Version
	}
	for i := range s.Services {
		service := &s.Services[i]
		id := services.ConsulID(s.Alloc, service)
		if !service.Registration.External || versions[id] != service.Version {
			continue
		}
		if news.Outage == nil {
			s.noteRefusal(service, news.Refusals[id])
		}
		for j := range service.Checks {
			switch check := &service.Checks[j]; {
			case !services.ProbedByConsul(service, check):
			case news.Outage != nil: // what cannot be seen is not counted towards a restart
				check.IllSince = 0
			default:
				services.Hear(check, news.Checks, model.Now())
			}
		}
	}
}

// noteOutage tells of its start and of its end, after which the time to become healthy starts over.
func (s *situation) noteOutage(outage error) {
	if s.consulAway == (outage != nil) {
		return
	}
	message := fmt.Sprintf("Consul does not answer, so changes to services wait: %v", outage)
	if s.consulAway = outage != nil; !s.consulAway {
		if message = "Consul answers again"; s.Health == model.HealthUnset {
			s.JudgedFrom = 0
		}
	}
	for i := range s.Tasks {
		if !s.dead(i) {
			note(&s.Tasks[i], "Consul", message, "message", message)
		}
	}
}

func (s *situation) noteRefusal(service *state.Service, refusal error) {
	known := service.Refusal
	if service.Heard, service.Refusal = true, ""; refusal != nil {
		service.Refusal = fmt.Sprintf("Consul refuses service %q: %v", service.Registration.Name, refusal)
	}
	if service.Refusal != "" && known == "" {
		s.noteFailure(s.ownerOf(service), service.Refusal)
	}
}

// awaitsConsul reports whether a verdict would be given blind.
func (s *situation) awaitsConsul() bool {
	return slices.ContainsFunc(s.Services, func(service state.Service) bool {
		return service.Registration.External && (s.consulAway || !service.Heard)
	})
}
