package replicate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Dialect is how one face of another region is called.
type Dialect struct {
	TokenHeader, IndexHeader string
	// Address marks a request as meant for that face in that region.
	Address func(request *http.Request, region string)
}

// A Replicator is one server's part in sharing the tables of one face.
type Replicator struct {
	Region, Authority string
	Dialect           Dialect
	Token             model.Secret // which the authoritative region must know as a management token, if it has ACLs
	State             *store.Store
	// Regions lists those that have not left, whether or not they answer.
	Regions  func() []string
	ToRegion func(region string) http.RoundTripper
	Logger   *slog.Logger

	mu       sync.Mutex
	statuses map[string]Status
	newToken chan struct{} // closed by SetToken
}

// SetToken replaces the Token of a replicator that may be running, which then tries again at once.
func (r *Replicator) SetToken(token model.Secret) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Token = token; r.newToken != nil {
		close(r.newToken)
		r.newToken = nil
	}
}

func (r *Replicator) ownToken() model.Secret {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Token
}

func (r *Replicator) tokenChanged() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newToken == nil {
		r.newToken = make(chan struct{})
	}
	return r.newToken
}

// IsAuthority reports whether this is the region that the others copy.
func (r *Replicator) IsAuthority() bool { return r.Region == r.Authority }

// A Status says how the copying of one table goes.
type Status struct {
	ReplicatedIndex  uint64 // in the authoritative region's log
	LastSuccess      model.Instant
	LastError        model.Instant
	LastErrorMessage string
}

// Statuses has one for each table, by its name, if this server has led a region that copies them.
func (r *Replicator) Statuses() map[string]Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.statuses)
}

func (r *Replicator) note(kind string, edit func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.statuses == nil {
		r.statuses = map[string]Status{}
	}
	status := r.statuses[kind]
	edit(&status)
	r.statuses[kind] = status
}

// A call is a request to another region's leader.
type call struct {
	region, method, path string
	query                url.Values
	body                 []byte
	token                model.Secret // for a Replicator that has none
}

// ask makes a call, and returns the answer and its index.
func ask[Reply any](ctx context.Context, r *Replicator, c call) (reply Reply, index uint64, err error) {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(c.method, http.MethodGet), "http://region"+c.path+"?"+c.query.Encode(), bytes.NewReader(c.body))
	if err != nil {
		return reply, 0, err
	}
	r.Dialect.Address(request, c.region)
	token := cmp.Or(r.ownToken(), c.token)
	if token != "" {
		request.Header.Set(r.Dialect.TokenHeader, string(token))
	}
	response, err := r.ToRegion(c.region).RoundTrip(request)
	if err != nil {
		return reply, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status says enough without it
		if response.StatusCode == http.StatusForbidden && r.ownToken() == "" {
			text = append(text, " (this server has no replication token)"...)
		}
		return reply, 0, fmt.Errorf("region %q answered %s: %s", c.region, response.Status, text)
	}
	if err = json.UnmarshalRead(response.Body, &reply, model.JSON); err == nil {
		index, err = strconv.ParseUint(response.Header.Get(r.Dialect.IndexHeader), 10, 64)
	}
	if err != nil {
		err = unreadable(c.region, err)
	}
	return reply, index, err
}

func unreadable(region string, err error) error {
	return fmt.Errorf("the answer of region %q cannot be read: %w", region, err)
}
