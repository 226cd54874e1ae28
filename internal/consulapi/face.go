package consulapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// FaceName is the face's, in headers.
const FaceName = "Consul"

// Face is the API's dialect.
func (a *API) Face() route.Face {
	return route.Face{
		Name: FaceName, Callers: a.Tokens, Token: tokenOf, Prepare: a.prepare, Refusal: reword, OtherMethod: otherMethod, MinIndex: 1,
		JSON: jsonv1.OmitEmptyWithLegacySemantics(true), // the client's types leave out their zero values only by that rule
	}
}

func tokenOf(r *route.Request) model.Secret {
	return model.Secret(cmp.Or(r.Query.Get("token"), r.Header.Get("X-Consul-Token"), route.Bearer(r.Request)))
}

// datacenter is that of the agent that answers.
func datacenter(r *route.Request) string { return model.DatacenterOf(r.Region()) }

// prepare turns Consul's parameters into the router's.
func (a *API) prepare(r *route.Request) error {
	a.noteAsked(r)
	if err := a.barNodes(r); err != nil || len(r.Query) == 0 {
		return err
	}
	if r.Query.Get("near") == "_agent" {
		r.SetParameter("near", a.Self.Name)
	}
	// dc must go, or the next agent would undo a change of course to the primary datacenter.
	if dc := cmp.Or(r.Query.Get("dc"), r.Query.Get("datacenter")); dc != "" {
		r.Query.Del("dc")
		r.Query.Del("datacenter")
		r.SetParameter("region", model.RegionOf(strings.ToLower(dc)))
	}
	for _, scope := range [...]string{"ns", "partition"} {
		if name := r.Query.Get(scope); name != "" && name != "default" && name != "*" {
			return model.Invalidf("Invalid query parameter: %q - muster has only the default one, not %q", scope, name)
		}
	}
	if peer := r.Query.Get("peer"); peer != "" {
		return model.Invalidf(`Invalid query parameter: "peer" - muster has no cluster peering`)
	}
	return a.chooseConsistency(r)
}

// chooseConsistency leaves `stale` set if any server may answer. A read at the leader is always confirmed by a quorum.
func (a *API) chooseConsistency(r *route.Request) error {
	for _, mode := range [...]string{"stale", "cached"} {
		if r.Query.Has("consistent") && r.Query.Has(mode) {
			return model.Invalidf("Cannot specify ?%s with ?consistent, conflicting semantics.", mode)
		}
	}
	text := r.Query.Get("max_stale")
	if text == "" || r.Query.Has("consistent") {
		return nil
	}
	limit, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return model.Invalidf("Invalid max_stale value %q", text)
	case limit <= 0:
	case a.Cluster != nil && a.Cluster.LastContact() > limit:
		r.SetParameter("stale", "false")
	default:
		r.SetParameter("stale", "")
	}
	return nil
}

// tellingConsistency has reads say by which rule they were answered.
func tellingConsistency(routes []route.Route) []route.Route {
	for i, plain := range routes {
		if plain.Get == "" {
			continue
		}
		routes[i].Do = func(r *route.Request) (any, error) {
			mode := "leader"
			if r.Flag("stale") {
				mode = "stale"
			} else if r.Query.Has("consistent") {
				mode = "consistent"
			}
			r.SetHeader("X-Consul-Effective-Consistency", mode)
			return plain.Do(r)
		}
	}
	return routes
}

// otherMethod also answers OPTIONS, which a browser sends before a call from another origin.
func otherMethod(w http.ResponseWriter, r *http.Request, allowed []string) {
	if w.Header().Set("Allow", "OPTIONS,"+strings.Join(allowed, ",")); r.Method != http.MethodOptions {
		route.Refuse(w, http.StatusMethodNotAllowed, "method "+r.Method+" not allowed")
	}
}

// A refusal is an error with a status that no kind of error stands for.
type refusal struct {
	status  int
	kind    error
	message string
}

func refusalWith(status int, kind error, message string) error {
	return &refusal{status, kind, message}
}

func tooLarge(message string) error {
	return refusalWith(http.StatusRequestEntityTooLarge, model.ErrInvalid, message)
}

func (e *refusal) Error() string { return e.message }
func (e *refusal) Unwrap() error { return e.kind }

// reword gives the router's refusals the words that Consul's clients match on.
func reword(err error, status int, message string) (int, string) {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.status, message
	}
	if strings.HasPrefix(message, "No path to region") {
		return status, "No path to datacenter"
	}
	for _, words := range [...][2]string{
		{"failed to read filter expression", "Failed to create boolean expression evaluator"},
		{"failed to read result page", "Failed to evaluate the filter"},
		{"Failed to parse the request", "Request decode failed"},
		{"Invalid wait", "Invalid wait time"},
		{"no servers: none is configured", "No known Consul servers"},
	} {
		if rest, ok := strings.CutPrefix(message, words[0]); ok {
			return status, words[1] + rest
		}
	}
	return status, message
}
