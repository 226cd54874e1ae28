package consullink

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	consul "github.com/hashicorp/consul/api"
)

const (
	// IDPrefix starts the ID of every service and check. A Nomad client removes those with its own prefix that it does not know.
	IDPrefix = "_muster-"
	// ownerKey, in a service's meta, names the registrar that may remove it.
	ownerKey = "muster-owner"

	// An agent's own services and checks cannot be waited on, so they are polled.
	closely, loosely = time.Second, 5 * time.Second

	// TTL is for the checks whose results are told to Consul. It outlasts a restart of muster.
	TTL       = time.Minute
	heartbeat = TTL / 4
)

// An Offer is some services that come and go together.
type Offer struct {
	// A check's Status is the one that it starts with, or if it has a TTL, the one that it has.
	Services []consul.AgentServiceRegistration
	Outputs  map[string]string // of the checks that have a TTL, by ID
	// Watched says that something waits for the checks' results.
	Watched bool
}

// News is how an offer stands.
type News struct {
	Outage   error                         // why nothing else is known
	Refusals map[string]error              // by the service's ID
	Checks   map[string]*consul.AgentCheck // all that Consul has, by ID
}

type listing struct {
	Offer
	hear func(News)
}

// A Registrar makes the services that Consul has of one owner be those that are offered, whatever either has forgotten.
type Registrar struct {
	link  *Link
	owner string
	wake  chan struct{}

	mu       sync.Mutex
	listings map[string]listing

	// These are Run's own.
	beats    map[string]time.Time // by the check's ID
	troubles map[string]bool      // that have been logged, and still hold
}

// Registrar returns one for an owner, whose name must be its alone and outlast a restart.
func (l *Link) Registrar(owner string) *Registrar {
	return &Registrar{link: l, owner: owner, wake: make(chan struct{}, 1), listings: map[string]listing{}}
}

// Offer replaces the offer under a key, and never waits. Hear, unless it is nil, is called after each look at Consul.
func (r *Registrar) Offer(key string, offer Offer, hear func(News)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.listings[key]
	if r.listings[key] = (listing{offer, hear}); len(offer.Services) == 0 {
		delete(r.listings, key)
	}
	if !reflect.DeepEqual(old.Offer, r.listings[key].Offer) {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

// Run works until the context ends. It removes what is not offered, so make the first offers before.
func (r *Registrar) Run(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		listings := slices.Collect(maps.Values(r.listings))
		r.mu.Unlock()
		news, pause := r.sync(ctx, listings), loosely
		if ctx.Err() != nil {
			return
		}
		for _, l := range listings {
			if l.hear != nil {
				l.hear(news)
			}
			if l.Watched || news.Outage != nil {
				pause = closely
			}
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(pause):
		}
	}
}

// Withdraw removes all of the owner's services, once Run has returned. It gives up after the timeout.
func (r *Registrar) Withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), r.link.timeout)
	defer cancel()
	r.sync(ctx, nil)
}

// sync makes one pass, and logs what has begun to go wrong.
func (r *Registrar) sync(ctx context.Context, listings []listing) News {
	p := &pass{Registrar: r, ctx: ctx, News: News{Refusals: map[string]error{}}, fresh: map[string]time.Time{}}
	p.run(listings)
	if errors.Is(ctx.Err(), context.Canceled) {
		return p.News
	}
	troubles := map[string]bool{}
	if troubles[""] = p.Outage != nil; p.Outage != nil && !r.troubles[""] {
		r.link.logger.Warn("Consul does not answer, so changes to services wait", "error", p.Outage)
	}
	for id, err := range p.Refusals {
		if troubles[id] = true; !r.troubles[id] {
			r.link.logger.Warn("Consul refuses a change to a service", "service", id, "error", err)
		}
	}
	r.troubles, r.beats = troubles, p.fresh
	return p.News
}
