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

type searchReply[Match any] struct {
	search.Result[Match]
	Index uint64
	queryMeta
}

func answerSearch[Match any](r *route.Request, context search.Context, text string, find func(search.Query) (search.Result[Match], error)) (searchReply[Match], error) {
	result, err := route.Block(r, func(r *route.Request, s *store.Snapshot) (search.Result[Match], error) {
		return find(search.Query{State: s, Grant: grant(r), Context: context, Namespace: r.Namespace(), Text: text})
	})
	return searchReply[Match]{result, r.Index(), queryMeta{KnownLeader: true}}, err
}

func searchByPrefix(r *route.Request, body *searchRequest) (searchReply[string], error) {
	return answerSearch(r, body.Context, body.Prefix, search.Query.Prefix)
}

func (a *API) searchByName(r *route.Request, body *searchRequest) (reply searchReply[api.FuzzyMatch], _ error) {
	settings := a.Config.Server.Search
	if !settings.FuzzyEnabled {
		return reply, model.Invalidf("fuzzy search is not enabled")
	}
	limits := search.Limits{Rows: settings.LimitQuery, Results: settings.LimitResults, MinText: settings.MinTermLength}
	return answerSearch(r, body.Context, body.Text, func(q search.Query) (search.Result[api.FuzzyMatch], error) { return q.Fuzzy(limits) })
}
