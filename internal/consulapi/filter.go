package consulapi

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/route"
)

// filter keeps the views that pass the request's `filter`. Its result is never nil, since Consul's empty lists are [].
func filter[V any](r *route.Request, views []V) (_ []V, err error) {
	if expression := r.Query.Get("filter"); expression != "" {
		views, err = route.Matching(slices.Values(views), overLists(expression))
	}
	if views == nil {
		views = []V{}
	}
	return views, err
}

// clauseOnList matches a clause about a field of a list's elements, or else a quoted text, to pass over it.
var clauseOnList = sync.OnceValue(func() *regexp.Regexp {
	const (
		quoted = `"(?:[^"\\]|\\.)*"|` + "`[^`]*`"
		value  = `(?:` + quoted + `|[^\s()]+)`
		field  = `\b(Checks|(?:Service\.?)?Proxy\.(?:Upstreams|Expose\.Paths))(\.[A-Za-z][\w.]*)`
		test   = `\s*[!=]=\s*` + value + `|\s+(?:not\s+)?(?:matches|contains)\s+` + value + `|\s+is\s+(?:not\s+)?empty`
	)
	return regexp.MustCompile(`(` + value + `\s+(?:not\s+)?in\s+)` + field + `|` + field + `(` + test + `)|` + quoted)
})

// overLists spells out what Consul means by a clause such as `Checks.Status == passing`: that it holds of any element.
func overLists(expression string) string {
	return clauseOnList().ReplaceAllStringFunc(expression, func(clause string) string {
		if parts := clauseOnList().FindStringSubmatch(clause); parts[2]+parts[4] != "" {
			return strings.Join([]string{"(any ", parts[2], parts[4], " as element { ", parts[1], "element", parts[3], parts[5], parts[6], " })"}, "")
		}
		return clause
	})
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
