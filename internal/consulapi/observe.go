package consulapi

import (
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *API) observeRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/agent/metrics", At: route.Local, Allow: a.onAgent(consulacl.Read), Do: a.metrics},
		// The log tells of the scheduler's work too.
		{Get: "/v1/agent/monitor", At: route.Local, Allow: a.governing(a.onAgent(consulacl.Read)), Do: route.Do(a.monitor)},
		{Get: "/v1/agent/host", At: route.Local, Allow: needs(consulacl.Read, consulacl.Operator), Do: route.Do(a.host)},
	}
}

func (a *API) metrics(r *route.Request) (any, error) {
	shown := func(string) bool { return !a.Control.Guarded() } // the names of jobs are for the scheduler's tokens
	accepted := r.Header.Get("Accept")
	scraper := strings.Contains(accepted, "application/openmetrics-text") || strings.Contains(accepted, "version=0.0.4")
	if r.Query.Get("format") != "prometheus" && !scraper {
		return a.Metrics.Summary(shown), nil
	}
	const whyNot = "Prometheus is not enabled since its retention time is not positive"
	return route.Prometheus(a.Metrics.HasPrometheus(), whyNot, func(to io.Writer) { a.Metrics.WritePrometheus(to, shown) }), nil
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
