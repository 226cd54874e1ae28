package dns

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// Path is the route of the Consul face at which a server answers lookups for other agents.
const Path = "/v1/internal/dns"

// A Remote asks the servers, through the agent's own Consul face.
type Remote struct {
	Client *http.Client
	Token  func() model.Secret
	// Stale lets any server answer.
	Stale bool
}

// Hosts is the Source that asks every time.
func (r *Remote) Hosts(ctx context.Context, lookup Lookup) ([]Host, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	got, err := r.Fetch(ctx, lookup, 0)
	return got.Hosts, err
}

// Fetch is a Cache's Fetch.
func (r *Remote) Fetch(ctx context.Context, lookup Lookup, after uint64) (got Fetched, _ error) {
	query := url.Values{
		"kind": {string(lookup.Kind)}, "name": {lookup.Name}, "within": {lookup.Namespace}, "dc": {lookup.Datacenter},
		"index": {strconv.FormatUint(after, 10)},
	}
	if r.Stale {
		query.Set("stale", "")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+Path+"?"+query.Encode(), nil)
	if err != nil {
		return got, err
	}
	request.Header.Set("X-Consul-Token", string(r.Token()))
	reply, err := r.Client.Do(request)
	if err != nil {
		return got, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	switch {
	case err != nil:
		return got, err
	case reply.StatusCode == http.StatusForbidden:
		return got, model.Forbiddenf("%s", body)
	case reply.StatusCode != http.StatusOK:
		return got, model.Unavailablef("%s", body)
	}
	if got.Index, err = strconv.ParseUint(reply.Header.Get("X-Consul-Index"), 10, 64); err != nil {
		return got, err
	}
	got.Leaderless = reply.Header.Get("X-Consul-Knownleader") != "true"
	err = json.Unmarshal(body, &got.Hosts, model.JSON)
	return got, err
}

// LookupIn reads the query that Fetch sent.
func LookupIn(query url.Values) Lookup {
	return Lookup{Kind: Kind(query.Get("kind")), Name: query.Get("name"), Namespace: query.Get("within")}
}
