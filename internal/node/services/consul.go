package services

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// Assign says whose a service is: on a node that has a Consul agent, those of that provider are external.
func Assign(service *state.Service, hasConsul bool) {
	service.Registration.External = hasConsul && service.Registration.Provider == model.ConsulProvider && service.Fault == ""
}

// ProbedByConsul reports whether the node only hears of a check's results. Consul cannot run a script in a task.
func ProbedByConsul(service *state.Service, check *state.Check) bool {
	return service.Registration.External && check.Definition.Type != script
}

// ConsulID names an external service. It has no slash, since it is part of a path.
func ConsulID(alloc *model.Alloc, service *state.Service) string {
	return consullink.IDPrefix + strings.ReplaceAll(strings.TrimPrefix(service.Registration.ID(alloc), "_nomad-"), "/", "_")
}

// consulCheckID is new at each reset, so that no result outlasts the run that gave it.
func consulCheckID(check *state.Check) string {
	return consullink.IDPrefix + "check-" + check.State.Key + "-" + strconv.FormatInt(int64(check.Began), 36)
}

// Offer is what Consul is to have of a record.
func Offer(record *state.Record) consullink.Offer {
	alloc := record.Alloc
	_, judged := alloc.HealthRule()
	offer := consullink.Offer{Outputs: map[string]string{}, Watched: judged && record.Health == model.HealthUnset}
	for _, service := range record.Services {
		r := &service.Registration
		if !r.External {
			continue
		}
		registration := consul.AgentServiceRegistration{
			ID: ConsulID(alloc, &service), Name: r.Name, Kind: consul.ServiceKind(r.Kind), Address: r.Address, Port: r.Port, EnableTagOverride: r.EnableTagOverride,
			Weights: &consul.AgentWeights{Passing: cmp.Or(r.PassingWeight, 1), Warning: cmp.Or(r.WarningWeight, 1)},
		}
		registration.Tags, registration.Meta = r.Face(alloc)
		if r.EnableTagOverride { // the tags no longer tell whether the job has changed them
			registration.Meta["muster-tags"] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", registration.Tags)))
		}
		registration.TaggedAddresses = map[string]consul.ServiceAddress{}
		for tag, endpoint := range r.Endpoints() {
			registration.TaggedAddresses[tag] = consul.ServiceAddress{Address: endpoint.Address, Port: endpoint.Port}
		}
		for _, check := range service.Checks {
			registration.Checks = append(registration.Checks, consulCheck(&check))
			if check.Definition.Type == script {
				offer.Outputs[consulCheckID(&check)] = check.State.Output
			}
			offer.Watched = offer.Watched || check.Definition.CheckRestart != nil
		}
		offer.Services = append(offer.Services, registration)
	}
	return offer
}

// consulCheck starts from the status last known, so that a Consul which has forgotten it takes no healthy instance out.
func consulCheck(c *state.Check) *consul.AgentServiceCheck {
	d := &c.Definition
	check := &consul.AgentServiceCheck{CheckID: consulCheckID(c), Name: d.Name, Notes: d.Notes, Status: string(c.State.Status)}
	switch d.Type {
	case script:
		check.TTL = consullink.TTL.String()
		return check
	case "http":
		check.HTTP, check.Method, check.Header, check.Body = urlOf(c), d.Method, d.Header, d.Body
	case "grpc":
		check.GRPC, check.GRPCUseTLS = strings.TrimSuffix(c.Address+"/"+d.GRPCService, "/"), d.GRPCUseTLS
	default:
		check.TCP = c.Address
	}
	check.Interval, check.Timeout, check.TLSServerName, check.TLSSkipVerify = d.Interval.String(), d.Timeout.String(), d.TLSServerName, d.TLSSkipVerify
	check.SuccessBeforePassing, check.FailuresBeforeWarning, check.FailuresBeforeCritical = d.SuccessBeforePassing, d.FailuresBeforeWarning, d.FailuresBeforeCritical
	return check
}

// Hear records what Consul has found of a check that it probes.
func Hear(c *state.Check, found map[string]*consul.AgentCheck, now model.Instant) {
	held := found[consulCheckID(c)]
	if c.Began == 0 || held == nil || held.Output == "" { // it has only the status that it was registered with
		return
	}
	// The body is left out, since a task chooses where it redirects to, and Consul reaches addresses that the task cannot.
	output, _, _ := strings.Cut(held.Output, " Output: ")
	result := checks.Result{Status: held.Status, Output: checks.Clip(output, maxOutput)}
	if result.Status == string(c.State.Status) && !c.State.Pending() && now.Sub(c.State.Time) < outputRefresh {
		result.Output = c.State.Output
	}
	Observe(c, result, now)
}
