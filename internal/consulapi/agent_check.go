package consulapi

import (
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
	"github.com/muster/muster/internal/route"
)

func (a *API) listLocalChecks(r *route.Request) (map[string]*checkView, error) {
	checks := readable(r, a.Local.Checks(), func(c *model.CatalogCheck) bool {
		return c.ServiceID == "" && mayReadNode(r, c.Node) || c.ServiceID != "" && mayReadService(r, c.ServiceName)
	})
	views, err := filter(r, viewEach(checks, viewCheck))
	byID := make(map[string]*checkView, len(views))
	for _, view := range views {
		byID[view.CheckID] = view
	}
	return byID, err
}

func (a *API) addCheck(r *route.Request, caller local.Caller) error {
	definition, err := definitionIn[registration.Check](r)
	if err != nil {
		return err
	}
	return a.Local.AddCheck(caller, definition)
}

func (a *API) removeCheck(r *route.Request, caller local.Caller) error {
	return a.Local.RemoveCheck(caller, r.PathValue("id"))
}

type ttlUpdate struct {
	Status model.CheckStatus
	Output string
}

func (a *API) settingTTL(status model.CheckStatus) route.Handler {
	return func(r *route.Request) (any, error) { return a.updateTTL(r, &ttlUpdate{status, r.Query.Get("note")}) }
}

func (a *API) updateTTL(r *route.Request, update *ttlUpdate) (route.Empty, error) {
	if !update.Status.Valid() {
		return route.Empty{}, model.Invalidf("Invalid check status: '%s'", update.Status)
	}
	turned, err := a.Local.UpdateTTL(a.caller(r), r.PathValue("id"), update.Status, update.Output)
	if turned {
		a.Local.Flush(r.Context())
	}
	return route.Empty{}, err
}
