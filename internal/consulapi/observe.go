package consulapi

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/telemetry"
)

func (a *API) observeRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/metrics", At: route.Local, Allow: a.onAgent(consulacl.Read), Do: a.metrics},
		{Get: "/v1/agent/metrics/stream", At: route.Local, Allow: a.onAgent(consulacl.Read), Do: route.Do(a.streamMetrics)},
		// The log tells of the scheduler's work too.
		{Get: "/v1/agent/monitor", At: route.Local, Allow: a.governing(a.onAgent(consulacl.Read)), Do: route.Do(a.monitor)},
		{Get: "/v1/agent/host", At: route.Local, Allow: needs(consulacl.Read, consulacl.Operator), Do: route.Do(a.host)},
		{Get: "/debug/pprof/{profile...}", At: route.Local, Allow: a.governing(needs(consulacl.Read, consulacl.Operator)), Do: route.Do(a.profile)},
	}
}

// showsNamespace keeps the names of jobs for the scheduler's tokens.
func (a *API) showsNamespace(string) bool { return !a.Control.Guarded() }

func (a *API) metrics(r *route.Request) (any, error) {
	accepted := r.Header.Get("Accept")
	scraper := strings.Contains(accepted, "application/openmetrics-text") || strings.Contains(accepted, "version=0.0.4")
	if r.Query.Get("format") != "prometheus" && !scraper {
		return a.Metrics.Summary(a.showsNamespace), nil
	}
	const whyNot = "Prometheus is not enabled since its retention time is not positive"
	return route.Prometheus(a.Metrics.HasPrometheus(), whyNot, func(to io.Writer) { a.Metrics.WritePrometheus(to, a.showsNamespace) }), nil
}

// streamMetrics sends a summary at once, and another after each interval.
func (a *API) streamMetrics(r *route.Request) (route.Stream, error) {
	return route.Stream{ContentType: "application/json", Write: func(body *route.Body) error {
		for ticks := time.Tick(a.Config.Telemetry.InMemoryCollectionInterval); ; {
			line, err := json.Marshal(a.Metrics.Summary(a.showsNamespace), model.JSON)
			if err != nil {
				return err
			}
			_, err = body.Write(append(line, '\n'))
			if err := errors.Join(err, body.Flush()); err != nil {
				return err
			}
			select {
			case <-r.Context().Done():
				return nil
			case <-ticks:
			}
		}
	}}, nil
}

func (a *API) monitor(r *route.Request) (route.Stream, error) {
	level, known := config.ParseLogLevel(cmp.Or(r.Query.Get("loglevel"), "info"))
	if !known {
		return route.Stream{}, model.Invalidf("Unknown log level: %s", r.Query.Get("loglevel"))
	}
	return route.Stream{ContentType: "text/plain; charset=utf-8", Write: func(body *route.Body) error {
		monitor := a.Log.Monitor(level, r.Flag("logjson"))
		defer monitor.Close()
		for {
			_, err := body.Write(monitor.Take())
			if err := errors.Join(err, body.Flush()); err != nil {
				return err
			}
			select {
			case <-r.Context().Done():
				return nil
			case <-monitor.Ready():
			}
		}
	}}, nil
}

func (a *API) profile(r *route.Request) (http.HandlerFunc, error) {
	restricted := a.Control.Guarded() || a.Control.HasACLs() && !grant(r).DefaultAllow
	if !restricted && !a.Config.EnableDebug && !a.Config.DevMode {
		return nil, model.Forbiddenf("Permission denied: without ACLs that deny by default, profiles need enable_debug")
	}
	return telemetry.Profile(r.PathValue("profile")), nil
}

type hostReply struct {
	Memory *mem.VirtualMemoryStat
	Disk   *disk.UsageStat // of the data folder
	Host   struct {
		Hostname   string `json:"hostname"`
		OS         string `json:"os"`
		KernelArch string `json:"kernelArch"`
	}
	CollectionTime int64
	Errors         []string
}

func (a *API) host(*route.Request) (reply hostReply, _ error) {
	var failures [3]error
	reply.Memory, failures[0] = mem.VirtualMemory()
	reply.Disk, failures[1] = disk.Usage(a.Config.DataDir)
	reply.Host.Hostname, failures[2] = os.Hostname()
	reply.Host.OS, reply.Host.KernelArch, reply.CollectionTime = runtime.GOOS, runtime.GOARCH, time.Now().UnixNano()
	for _, err := range failures {
		if err != nil {
			reply.Errors = append(reply.Errors, err.Error())
		}
	}
	return reply, nil
}
