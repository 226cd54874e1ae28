package configentry

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
	"github.com/hashicorp/go-bexpr"

	"github.com/muster/muster/internal/intention"
)

// checkByKind applies the rules that are one kind's own, and fills in its defaults.
func checkByKind(entry api.ConfigEntry) error {
	switch e := entry.(type) {
	case *api.ServiceConfigEntry:
		if e.UpstreamConfig != nil {
			return each(e.UpstreamConfig.Overrides, func(u *api.UpstreamConfig) error { return need(u.Name != "", "an upstream override needs a Name") })
		}
	case *api.ServiceIntentionsConfigEntry:
		return checkIntentions(e)
	case *api.ServiceRouterConfigEntry:
		return each(e.Routes, checkRoute)
	case *api.ServiceSplitterConfigEntry:
		return checkSplitter(e)
	case *api.ServiceResolverConfigEntry:
		return checkResolver(e)
	case *api.IngressGatewayConfigEntry:
		return checkIngress(e)
	case *api.TerminatingGatewayConfigEntry:
		return errors.Join(distinct("service", e.Services, func(s api.LinkedService) string { return s.Name }),
			each(e.Services, func(s api.LinkedService) error {
				return need(s.Name != "" && given(s.CertFile, s.KeyFile) != 1, "a service needs a Name, and both or neither of CertFile and KeyFile")
			}))
	case *api.APIGatewayConfigEntry:
		return errors.Join(distinct("listener", e.Listeners, func(l api.APIGatewayListener) string { return l.Name }),
			need(len(e.Listeners) > 0, "it needs a listener"),
			each(e.Listeners, func(l api.APIGatewayListener) error { return need(l.Port > 0, "a listener needs a Port") }))
	case *api.HTTPRouteConfigEntry:
		return each(e.Parents, checkParent)
	case *api.TCPRouteConfigEntry:
		return errors.Join(each(e.Parents, checkParent), need(len(e.Services) <= 1, "it may have only one service"))
	case *api.InlineCertificateConfigEntry:
		_, err := tls.X509KeyPair([]byte(e.Certificate), []byte(e.PrivateKey))
		return err
	case *api.FileSystemCertificateConfigEntry:
		return need(given(e.Certificate, e.PrivateKey) == 2, "it needs the paths of a Certificate and a PrivateKey")
	case *api.JWTProviderConfigEntry:
		keys := e.JSONWebKeySet
		return need(keys != nil && (keys.Local == nil) != (keys.Remote == nil), "it needs a JSONWebKeySet that is either Local or Remote")
	case *api.ExportedServicesConfigEntry:
		return each(e.Services, func(s api.ExportedService) error {
			return need(s.Name != "" && len(s.Consumers) > 0, "a service needs a Name and Consumers")
		})
	}
	return nil
}

func checkIntentions(e *api.ServiceIntentionsConfigEntry) error {
	for _, source := range e.Sources {
		source.Type, source.Precedence = cmp.Or(source.Type, api.IntentionSourceConsul), intention.Precedence(source.Name, e.Name)
	}
	slices.SortStableFunc(e.Sources, func(a, b *api.SourceIntention) int { return cmp.Compare(b.Precedence, a.Precedence) })
	return errors.Join(
		need(len(e.Sources) > 0, "it needs at least one source"),
		distinct("source", e.Sources, func(s *api.SourceIntention) string { return strings.TrimPrefix(s.Peer+"/"+s.Name, "/") }),
		each(e.Sources, func(s *api.SourceIntention) error {
			return errors.Join(
				need(s.Name == intention.Wildcard || s.Name != "" && !strings.Contains(s.Name, "*"), "a source's Name must be a service's or *, not %q", s.Name),
				need((s.Action == "") != (len(s.Permissions) == 0), "source %q needs either an Action or Permissions", s.Name),
				need(len(s.Permissions) == 0 || e.Name != intention.Wildcard, "the destination * cannot have Permissions"),
				need(len(s.Description) <= maxMetaValue, "a Description may have at most %d bytes", maxMetaValue),
				oneOf("Type", s.Type, api.IntentionSourceConsul), checkMeta(s.LegacyMeta), each(s.Permissions, checkPermission))
		}))
}

func checkPermission(p *api.IntentionPermission) error {
	if p.Action == "" || p.HTTP == nil {
		return errors.New("a permission needs an Action and HTTP")
	}
	return errors.Join(checkPaths(p.HTTP.PathExact, p.HTTP.PathPrefix, p.HTTP.PathRegex), checkMethods(p.HTTP.Methods),
		each(p.HTTP.Header, func(h api.IntentionHTTPHeaderPermission) error {
			return checkMatch(h.Name, h.Present, h.Exact, h.Prefix, h.Suffix, h.Contains, h.Regex)
		}))
}

func checkRoute(route api.ServiceRoute) error {
	if route.Match == nil || route.Match.HTTP == nil {
		return nil
	}
	match := route.Match.HTTP
	rewrites := route.Destination != nil && route.Destination.PrefixRewrite != ""
	return errors.Join(checkPaths(match.PathExact, match.PathPrefix, match.PathRegex), checkMethods(match.Methods),
		need(!rewrites || given(match.PathExact, match.PathPrefix) > 0, "PrefixRewrite needs PathExact or PathPrefix"),
		each(match.Header, func(h api.ServiceRouteHTTPMatchHeader) error {
			return checkMatch(h.Name, h.Present, h.Exact, h.Prefix, h.Suffix, h.Regex)
		}),
		each(match.QueryParam, func(q api.ServiceRouteHTTPMatchQueryParam) error {
			return checkMatch(q.Name, q.Present, q.Exact, q.Regex)
		}))
}

func checkPaths(paths ...string) error {
	return need(given(paths...) <= 1, "a match may have only one of PathExact, PathPrefix and PathRegex")
}

func checkMethods(methods []string) error {
	for i, method := range methods {
		methods[i] = strings.ToUpper(method)
	}
	return each(methods, func(method string) error {
		return oneOf("a method", method, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
	})
}

func checkMatch(name string, present bool, tests ...string) error {
	n := given(tests...)
	return need(name != "" && (present && n == 0 || !present && n == 1), "the match of header or parameter %q needs a Name and exactly one test", name)
}

func checkSplitter(e *api.ServiceSplitterConfigEntry) error {
	var hundredths float64
	for _, split := range e.Splits {
		hundredths += math.Round(100 * float64(split.Weight))
	}
	return errors.Join(need(hundredths == 100*100, "the sum of all split weights must be 100, not %v", hundredths/100),
		each(e.Splits, func(s api.ServiceSplit) error { return need(s.Weight >= 0, "a Weight cannot be negative") }),
		distinct("destination", e.Splits, func(s api.ServiceSplit) [2]string { return [2]string{cmp.Or(s.Service, e.Name), s.ServiceSubset} }))
}

// maxFilterSteps bounds the parsing of a subset's filter, which can take exponential time.
const maxFilterSteps = 2_000_000

func checkResolver(e *api.ServiceResolverConfigEntry) error {
	known := func(subset string) bool { _, ok := e.Subsets[subset]; return ok }
	problems := []error{
		need(e.DefaultSubset == "" || known(e.DefaultSubset), "DefaultSubset %q is not one of its Subsets", e.DefaultSubset),
		need(e.Redirect == nil || *e.Redirect != api.ServiceResolverRedirect{}, "its Redirect is empty"),
		need(e.Redirect == nil || len(e.Failover) == 0, "it cannot have both a Redirect and a Failover"),
	}
	for name, subset := range e.Subsets {
		if subset.Filter != "" {
			_, err := bexpr.CreateEvaluator(subset.Filter, bexpr.WithMaxExpressions(maxFilterSteps))
			problems = append(problems, need(err == nil, "the Filter of subset %q: %v", name, err))
		}
	}
	for name := range e.Failover {
		problems = append(problems, need(name == "*" || known(name), "Failover %q is neither * nor one of its Subsets", name))
	}
	if lb := e.LoadBalancer; lb != nil && lb.Policy != "" {
		problems = append(problems, oneOf("LoadBalancer.Policy", lb.Policy, "random", "round_robin", "least_request", "ring_hash", "maglev"))
	}
	return errors.Join(problems...)
}

func checkIngress(e *api.IngressGatewayConfigEntry) error {
	for i := range e.Listeners {
		e.Listeners[i].Protocol = cmp.Or(e.Listeners[i].Protocol, "tcp")
	}
	if d := e.Defaults; d != nil { // Consul shows each of these, and programs read them unchecked
		for _, limit := range []**uint32{&d.MaxConnections, &d.MaxPendingRequests, &d.MaxConcurrentRequests} {
			*limit = cmp.Or(*limit, new(uint32))
		}
	}
	return errors.Join(distinct("port", e.Listeners, func(l api.IngressListener) int { return l.Port }),
		each(e.Listeners, func(l api.IngressListener) error {
			return errors.Join(need(l.Port > 0 && len(l.Services) > 0, "a listener needs a Port and Services"),
				each(l.Services, func(s api.IngressService) error {
					return errors.Join(need(s.Name != "", "a service needs a Name"),
						need(l.Protocol != "tcp" || len(l.Services) == 1 && s.Name != "*" && len(s.Hosts) == 0,
							"the tcp listener on port %d takes one service, by name and without Hosts", l.Port))
				}))
		}))
}

func checkParent(parent api.ResourceReference) error {
	return need(parent.Name != "" && cmp.Or(parent.Kind, api.APIGateway) == api.APIGateway, "a parent must name an %s", api.APIGateway)
}
