package consulapi

import (
	"hash/fnv"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
	"github.com/muster/muster/internal/route"
)

func (a *API) localRoutes() []route.Route {
	routes := []route.Route{
		{Get: "/v1/agent/services", Do: route.Do(a.listLocalServices)},
		{Get: "/v1/agent/service/{id...}", Do: route.Do(a.readLocalService)},
		{Put: "/v1/agent/service/register", Do: a.changing(a.addService)},
		{Put: "/v1/agent/service/deregister/{id...}", Do: a.changing(a.removeService)},
		{Put: "/v1/agent/service/maintenance/{id...}", Do: a.changing(a.maintainService)},
		{Put: "/v1/agent/maintenance", Do: a.changing(a.maintain)},
		{Get: "/v1/agent/health/service/id/{id...}", Do: a.localHealthByID},
		{Get: "/v1/agent/health/service/name/{name...}", Do: a.localHealthByName},

		{Get: "/v1/agent/checks", Do: route.Do(a.listLocalChecks)},
		{Put: "/v1/agent/check/register", Do: a.changing(a.addCheck)},
		{Put: "/v1/agent/check/deregister/{id...}", Do: a.changing(a.removeCheck)},
		{Put: "/v1/agent/check/pass/{id...}", Do: a.settingTTL(model.Passing)},
		{Put: "/v1/agent/check/warn/{id...}", Do: a.settingTTL(model.Warning)},
		{Put: "/v1/agent/check/fail/{id...}", Do: a.settingTTL(model.Critical)},
		{Put: "/v1/agent/check/update/{id...}", Do: route.With(a.updateTTL)},
	}
	for i := range routes {
		routes[i].At, routes[i].Allow = route.Local, a.registering
	}
	return routes
}

// registering is as filtered, on an agent that has registrations.
func (a *API) registering(r *route.Request) error {
	if a.Local == nil {
		return model.NotFoundf("this agent takes no registrations, since discovery is not enabled on it")
	}
	return filtered(r)
}

func (a *API) caller(r *route.Request) local.Caller {
	return local.Caller{Token: r.Token(), MayWrite: func(service string) error {
		if service == "" {
			return grant(r).Require(consulacl.Write, consulacl.Node, a.Self.Name)
		}
		return grant(r).Require(consulacl.Write, consulacl.Service, service)
	}}
}

// changing answers once the change is on the agent's disk and, if the servers are in reach, in the catalog.
func (a *API) changing(change func(*route.Request, local.Caller) error) route.Handler {
	return route.Do(func(r *route.Request) (route.Empty, error) {
		err := change(r, a.caller(r))
		if err == nil {
			a.Local.Flush(r.Context())
		}
		return route.Empty{}, err
	})
}

func definitionIn[T registration.Service | registration.Check](r *route.Request) (*T, error) {
	text, err := r.Bytes()
	if err != nil {
		return nil, err
	}
	if len(text) > maxCatalogChange/2 {
		return nil, &http.MaxBytesError{Limit: maxCatalogChange / 2}
	}
	return registration.Decode[T](text)
}

func (a *API) addService(r *route.Request, caller local.Caller) error {
	definition, err := definitionIn[registration.Service](r)
	if err != nil {
		return err
	}
	return a.Local.AddService(caller, definition, r.Flag("replace-existing-checks"))
}

func (a *API) removeService(r *route.Request, caller local.Caller) error {
	return a.Local.RemoveService(caller, r.PathValue("id"))
}

func (a *API) maintainService(r *route.Request, caller local.Caller) error {
	if r.PathValue("id") == "" {
		return model.Invalidf("Missing service ID")
	}
	return a.maintain(r, caller)
}

func (a *API) maintain(r *route.Request, caller local.Caller) error {
	enable, err := strconv.ParseBool(r.Query.Get("enable"))
	switch {
	case !r.Query.Has("enable"):
		return model.Invalidf("Missing value for enable")
	case err != nil:
		return model.Invalidf("Invalid value for enable: %q", r.Query.Get("enable"))
	}
	return a.Local.SetMaintenance(caller, r.PathValue("id"), enable, r.Query.Get("reason"))
}

func viewLocalService(r *route.Request, s *model.CatalogService) *serviceView {
	view := viewService(s)
	if view.Datacenter = datacenter(r); s.Proxy == nil {
		view.Proxy = nil
	}
	if !s.Native {
		view.Connect = nil
	}
	return view
}

func (a *API) listLocalServices(r *route.Request) (map[string]*serviceView, error) {
	services := readable(r, a.Local.Services(), func(s *model.CatalogService) bool { return mayReadService(r, s.Name) })
	views, err := filter(r, viewEach(services, func(s *model.CatalogService) *serviceView { return viewLocalService(r, s) }))
	return servicesByID(views), err
}

// readLocalService blocks while the instance has the request's hash, since what is local has no index.
func (a *API) readLocalService(r *route.Request) (*serviceView, error) {
	wait, err := r.Wait()
	if err != nil {
		return nil, err
	}
	for deadline := time.After(wait); ; {
		service, changed := a.Local.Service(r.PathValue("id"))
		if service == nil {
			return nil, model.NotFoundf("unknown service ID: %s", r.PathValue("id"))
		}
		if err := grant(r).Require(consulacl.Read, consulacl.Service, service.Name); err != nil {
			return nil, err
		}
		view, hash := viewLocalService(r, service), fnv.New64a()
		if err := json.MarshalWrite(hash, view, model.JSON, json.Deterministic(true)); err != nil {
			return nil, err
		}
		view.ContentHash = strconv.FormatUint(hash.Sum64(), 16)
		if r.SetHeader("X-Consul-ContentHash", view.ContentHash); view.ContentHash != r.Query.Get("hash") {
			return view, nil
		}
		select {
		case <-changed:
		case <-deadline:
			return view, nil
		case <-r.Context().Done():
			return view, nil
		}
	}
}
