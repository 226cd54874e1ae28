package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/search"
	"github.com/muster/muster/internal/store"
)

func (a *API) searchRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/search", Allow: filtered, Do: route.With(searchByPrefix)},
		{Put: "/v1/search/fuzzy", Allow: filtered, Do: route.With(a.searchByName)},
	}
}

type searchRequest struct {
	Prefix, Text string
	Context      search.Context
}

func searchByPrefix(r *route.Request, body *searchRequest) (search.Result[string], error) {
	return route.Block(r, func(r *route.Request, s *store.Snapshot) (search.Result[string], error) {
		return search.Query{State: s, Grant: grant(r), Context: body.Context, Namespace: r.Namespace(), Text: body.Prefix}.Prefix()
	})
}

func (a *API) searchByName(r *route.Request, body *searchRequest) (result search.Result[api.FuzzyMatch], _ error) {
	settings := a.Config.Server.Search
	if !settings.FuzzyEnabled {
		return result, model.Invalidf("fuzzy search is not enabled")
	}
	limits := search.Limits{Rows: settings.LimitQuery, Results: settings.LimitResults, MinText: settings.MinTermLength}
	return route.Block(r, func(r *route.Request, s *store.Snapshot) (search.Result[api.FuzzyMatch], error) {
		return search.Query{State: s, Grant: grant(r), Context: body.Context, Namespace: r.Namespace(), Text: body.Text}.Fuzzy(limits)
	})
}
