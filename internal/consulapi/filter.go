package consulapi

import (
	"slices"

	"github.com/muster/muster/internal/route"
)

// filter keeps the views that pass the request's `filter`. Its result is never nil, since Consul's empty lists are [].
func filter[V any](r *route.Request, views []V) (_ []V, err error) {
	if expression := r.Query.Get("filter"); expression != "" {
		views, err = route.Matching(slices.Values(views), expression)
	}
	if views == nil {
		views = []V{}
	}
	return views, err
}

// readable keeps, in place, the views that the caller may see, and says so in the reply if any are left out.
func readable[V any](r *route.Request, views []V, may func(V) bool) []V {
	if grant(r).Unlimited {
		return views
	}
	all := len(views)
	// To a caller with no token, that there is more is itself a secret.
	if views = slices.DeleteFunc(views, func(view V) bool { return !may(view) }); len(views) < all && r.Token() != "" {
		r.SetHeader("X-Consul-Results-Filtered-By-ACLs", "true")
	}
	return views
}
