package nomadapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/telemetry"
)

func (a *API) observeRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/metrics", At: route.Local, Allow: orNobody(filtered), Do: a.metrics},
		{Get: "/v1/agent/monitor", At: route.NamedAgent, Allow: scope(acl.AgentScope, acl.Read), Do: route.Do(a.monitor)},
		{Get: "/v1/agent/monitor/export", At: route.NamedAgent, Allow: scope(acl.AgentScope, acl.Read), Do: refuse(errNoExport)},
		{Get: "/v1/agent/host", At: route.NamedAgent, Allow: scope(acl.AgentScope, acl.Read), Do: route.Do(a.host)},
		{Get: "/v1/agent/pprof/{profile}", At: route.NamedAgent, Allow: scope(acl.AgentScope, acl.Write), Do: route.Do(a.agentProfile)},
		{Get: "/debug/pprof/{profile...}", At: route.Local, Allow: scope(acl.AgentScope, acl.Write), Do: route.Do(a.profile)},
	}
}

var errNoExport = model.Invalidf("muster does not export past logs: read the journal or the log file on the agent's machine")

// orNobody treats as having no rights a caller whose token cannot be checked, as metrics matter most when the servers are away.
func orNobody(gate route.Gate) route.Gate {
	return func(r *route.Request) error {
		if err := gate(r); !errors.Is(err, model.ErrUnavailable) {
			return err
		}
		r.Caller = new(acl.Grant)
		return nil
	}
}

func (a *API) metrics(r *route.Request) (any, error) {
	sees := permitted(r, acl.ListJobs)
	switch format := r.Query.Get("format"); {
	case format == "", format == "json":
		return a.Metrics.Summary(sees), nil
	case format != "prometheus":
		return nil, model.Invalidf("muster has no metrics in the format %q", format)
	}
	const whyNot = "Prometheus is not enabled: set telemetry.prometheus_metrics"
	return route.Prometheus(a.Metrics.HasPrometheus(), whyNot, func(to io.Writer) { a.Metrics.WritePrometheus(to, sees) }), nil
}

func (a *API) monitor(r *route.Request) (route.Stream, error) {
	asJSON, errJSON := r.Bool("log_json", false)
	plain, errPlain := r.Bool("plain", false)
	located, errLocated := r.Bool("log_include_location", false)
	level, known := config.ParseLogLevel(cmp.Or(r.Query.Get("log_level"), "info"))
	switch err := errors.Join(errJSON, errPlain, errLocated); {
	case err != nil:
		return route.Stream{}, err
	case !known:
		return route.Stream{}, model.Invalidf("Unknown log level: %s", r.Query.Get("log_level"))
	case located:
		return route.Stream{}, model.Invalidf("log_include_location is not supported: muster's log does not name source files")
	}
	return frames(r, plain, func(ctx context.Context, send func(api.StreamFrame) error) error {
		monitor := a.Log.Monitor(level, asJSON)
		defer monitor.Close()
		for {
			if err := send(api.StreamFrame{Data: monitor.Take()}); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-monitor.Ready():
			}
		}
	}), nil
}

// agentProfile reads the parameters as Nomad's clients mean them: they always send
// seconds, which only a CPU profile or a trace is to take, and 0 stands for 1.
func (a *API) agentProfile(r *route.Request) (http.HandlerFunc, error) {
	seconds, err := r.Uint("seconds")
	if err != nil {
		return nil, err
	}
	r.Form = url.Values{"debug": r.Query["debug"], "gc": r.Query["gc"]}
	if name := r.PathValue("profile"); name == "profile" || name == "trace" {
		r.Form.Set("seconds", strconv.FormatUint(max(seconds, 1), 10))
	}
	return a.profile(r)
}

// mayDebug keeps what shows the agent's insides from callers whom nobody has checked.
func (a *API) mayDebug(r *route.Request) error {
	if grant(r).Kind == acl.Open && !a.Config.EnableDebug && !a.Config.DevMode {
		return model.Forbiddenf("Permission denied: without ACLs, this needs enable_debug")
	}
	return nil
}

func (a *API) profile(r *route.Request) (http.HandlerFunc, error) {
	if err := a.mayDebug(r); err != nil {
		return nil, err
	}
	return telemetry.Profile(r.PathValue("profile")), nil
}
