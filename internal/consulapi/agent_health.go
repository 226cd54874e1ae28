package consulapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

type localHealth struct {
	AggregatedStatus string
	Service          *serviceView
	Checks           []*checkView
}

// severities orders what an instance's checks can come to, each with the HTTP status that a load balancer acts on.
var severities = []struct {
	name   string
	status int
}{
	{"passing", http.StatusOK}, {"warning", http.StatusTooManyRequests},
	{"critical", http.StatusServiceUnavailable}, {"maintenance", http.StatusServiceUnavailable},
}

func (a *API) localHealth(r *route.Request, service *model.CatalogService) (_ localHealth, severity int) {
	checks := a.Local.ChecksOf(service.ID)
	for _, check := range checks {
		for n, s := range severities {
			if s.name == string(check.Status) || s.name == check.Type {
				severity = max(severity, n)
			}
		}
	}
	checks = slices.DeleteFunc(checks, func(c *model.CatalogCheck) bool { return c.ServiceID == "" && !mayReadNode(r, c.Node) })
	return localHealth{severities[severity].name, viewLocalService(r, service), viewEach(checks, viewCheck)}, severity
}

func (a *API) localHealthByID(r *route.Request) (any, error) {
	if r.PathValue("id") == "" {
		return nil, model.Invalidf("Missing serviceID")
	}
	service, _ := a.Local.Service(r.PathValue("id"))
	if service == nil {
		return healthReply(r, http.StatusNotFound, "ServiceId "+r.PathValue("id")+" not found", localHealth{AggregatedStatus: "critical"})
	}
	if err := grant(r).Require(consulacl.Read, consulacl.Service, service.Name); err != nil {
		return nil, err
	}
	health, severity := a.localHealth(r, service)
	return healthReply(r, severities[severity].status, health.AggregatedStatus, health)
}

func (a *API) localHealthByName(r *route.Request) (any, error) {
	name, found, worst := r.PathValue("name"), []localHealth{}, 0
	if name == "" {
		return nil, model.Invalidf("Missing service Name")
	}
	if err := grant(r).Require(consulacl.Read, consulacl.Service, name); err != nil {
		return nil, err
	}
	for _, service := range a.Local.Services() {
		if strings.EqualFold(service.Name, name) && mayReadService(r, service.Name) {
			health, severity := a.localHealth(r, service)
			found, worst = append(found, health), max(worst, severity)
		}
	}
	if len(found) == 0 {
		return healthReply(r, http.StatusNotFound, "ServiceName "+name+" Not Found", found)
	}
	return healthReply(r, severities[worst].status, severities[worst].name, found)
}

func healthReply[T localHealth | []localHealth](r *route.Request, status int, text string, full T) (any, error) {
	r.SetHeader("X-Consul-Reason", text)
	if r.Query.Get("format") == "text" || strings.HasPrefix(r.Header.Get("Accept"), "text/plain") {
		return route.Refusal(status, text), nil
	}
	return route.Status{Code: status, Reply: full}, nil
}
