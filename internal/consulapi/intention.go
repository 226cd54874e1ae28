package consulapi

import (
	"cmp"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/intention"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/trust"
)

func (a *API) intentionRoutes() []route.Route {
	const all, exact, byID = "/v1/connect/intentions", "/v1/connect/intentions/exact", "/v1/connect/intentions/{id}"
	return []route.Route{
		{Get: all, Allow: filtered, Do: route.Read(listIntentions)},
		{Get: exact, Allow: filtered, Do: route.Read(readIntention)},
		{Get: byID, Allow: filtered, Do: route.Read(readIntention)},
		{Get: all + "/match", Allow: filtered, Do: route.Read(a.matchIntentions)},
		{Get: all + "/check", Allow: filtered, Do: route.Read(a.checkIntention)},
		{Put: all, At: route.AuthoritativeRegion, Allow: filtered, Do: strictly(a.createIntention)},
		{Put: exact, At: route.AuthoritativeRegion, Allow: filtered, Do: strictly(a.putIntention)},
		{Put: byID, At: route.AuthoritativeRegion, Allow: filtered, Do: strictly(a.updateIntention)},
		{Delete: exact, At: route.AuthoritativeRegion, Allow: filtered, Do: route.Do(a.deleteIntention)},
		{Delete: byID, At: route.AuthoritativeRegion, Allow: filtered, Do: route.Do(a.deleteIntention)},
		{Put: "/v1/agent/connect/authorize", At: route.AnyServer, Allow: filtered, Do: route.With(a.authorize)},
	}
}

func listIntentions(r *route.Request, s *store.Snapshot) ([]*api.Intention, error) {
	all, err := trust.Intentions(s)
	if err != nil {
		return nil, err
	}
	return filter(r, readable(r, all, func(i *api.Intention) bool { return grant(r).RequireEitherEnd(i.SourceName, i.DestinationName) == nil }))
}

// ends are the source and the destination that a request's parameters name.
func ends(r *route.Request) (source, destination string, _ error) {
	source, errSource := intention.ParseName(r.Query.Get("source"))
	destination, errDestination := intention.ParseName(r.Query.Get("destination"))
	if err := cmp.Or(errSource, errDestination); err != nil {
		return "", "", model.Invalidf("the parameters source and destination are required: %w", err)
	}
	return source, destination, nil
}

var errNoIntention = model.NotFoundf("Intention not found")

// readIntention finds the one with the path's ID, or else between the request's ends.
func readIntention(r *route.Request, s *store.Snapshot) (*api.Intention, error) {
	candidates, wanted, err := intentionCandidates(r, s)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(candidates, wanted)
	if i < 0 {
		return nil, errNoIntention
	}
	return candidates[i], grant(r).RequireEitherEnd(candidates[i].SourceName, candidates[i].DestinationName)
}

func intentionCandidates(r *route.Request, s *store.Snapshot) ([]*api.Intention, func(*api.Intention) bool, error) {
	if id := r.PathValue("id"); id != "" {
		if _, err := model.ParseID(id); err != nil {
			return nil, nil, err
		}
		all, err := trust.Intentions(s)
		return all, func(i *api.Intention) bool { return i.ID == id }, err
	}
	source, destination, err := ends(r)
	if err = cmp.Or(err, grant(r).RequireEitherEnd(source, destination)); err != nil {
		return nil, nil, err
	}
	some, err := trust.IntentionsTo(s, destination)
	return some, func(i *api.Intention) bool {
		return i.SourcePeer == "" && i.SourceName == source && i.DestinationName == destination
	}, err
}

func (a *API) matchIntentions(r *route.Request, s *store.Snapshot) (map[string][]*api.Intention, error) {
	by, matches := r.Query.Get("by"), map[string][]*api.Intention{}
	if by != "source" && by != "destination" || !r.Query.Has("name") {
		return nil, model.Invalidf("the parameters name and by, which is source or destination, are required")
	}
	r.SetHeader("X-Consul-Default-Intention-Policy", a.Config.Discovery.DefaultIntentionPolicy)
	for _, asked := range r.Query["name"] {
		name, err := intention.ParseName(asked)
		if err = cmp.Or(err, grant(r).Require(consulacl.Read, consulacl.Intention, name)); err != nil {
			return nil, err
		}
		if by == "destination" {
			matches[asked], err = trust.IntentionsTo(s, name)
		} else {
			matches[asked], err = trust.Intentions(s)
			matches[asked] = slices.DeleteFunc(matches[asked], func(i *api.Intention) bool { return !intention.From(i, name) })
		}
		if err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func (a *API) decide(s *store.Snapshot, source, destination string) (intention.Decision, error) {
	intentions, err := trust.IntentionsTo(s, destination)
	return intention.Decide(intentions, source, destination, a.Config.Discovery.DefaultIntentionPolicy == "allow"), err
}

func (a *API) checkIntention(r *route.Request, s *store.Snapshot) (reply struct{ Allowed bool }, _ error) {
	source, destination, err := ends(r)
	if err = cmp.Or(err, grant(r).Require(consulacl.Read, consulacl.Service, destination)); err != nil {
		return reply, err
	}
	decision, err := a.decide(s, source, destination)
	reply.Allowed = decision.Authorized
	return reply, err
}

func (a *API) authorize(r *route.Request, body *api.AgentAuthorizeParams) (intention.Decision, error) {
	if body.Target == "" {
		return intention.Decision{}, model.Invalidf("Target service must be specified")
	}
	client, err := connect.ParseServiceID(body.ClientCertURI)
	if err = cmp.Or(err, grant(r).Require(consulacl.Write, consulacl.Service, body.Target)); err != nil {
		return intention.Decision{}, err
	}
	return a.decide(r.State(), client.Service, body.Target)
}
