package services

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

const script = "script"

const (
	// maxOutput is small because all of an allocation's outputs are in each of its reports.
	maxOutput = 1024
	// outputRefresh is how often a check that goes on failing may say that it fails in another way.
	outputRefresh = time.Minute
)

// Exec runs a command beside one of an allocation's tasks, and returns its exit code.
type Exec func(ctx context.Context, task string, command driver.Command) (int, error)

// Monitor starts to probe a check, from the status that it has.
func Monitor(ctx context.Context, provider model.Provider, c *state.Check, exec Exec, report func(checks.Result)) *checks.Monitor {
	d, passing := &c.Definition, false
	return checks.Start(ctx, checks.Check{
		Probe: probeOf(c, exec), Interval: d.Interval, Timeout: d.Timeout, MaxOutput: maxOutput, Refresh: outputRefresh,
		Initial: string(c.State.Status), Eager: c.State.Pending(),
		SuccessBeforePassing: d.SuccessBeforePassing, FailuresBeforeWarning: d.FailuresBeforeWarning, FailuresBeforeCritical: d.FailuresBeforeCritical,
	}, func(result checks.Result) {
		if passing && result.Status == checks.Passing {
			return
		}
		if passing = result.Status == checks.Passing; !passing && provider == model.NomadProvider {
			result.Status = checks.Critical // it has no warnings
		}
		report(result)
	})
}

func probeOf(c *state.Check, exec Exec) checks.Probe {
	d := c.Definition
	secure := &tls.Config{ServerName: d.TLSServerName, InsecureSkipVerify: d.TLSSkipVerify}
	switch d.Type {
	case "http":
		// A task chooses where it redirects to, and the node reaches addresses that the task cannot.
		return checks.HTTP{URL: urlOf(c), Method: d.Method, Header: d.Header, Body: d.Body, TLS: secure, OwnBodyOnly: true}
	case "grpc":
		if !d.GRPCUseTLS {
			secure = nil
		}
		return checks.GRPC{Address: c.Address, Service: d.GRPCService, TLS: secure}
	case script:
		return checks.Command(func(ctx context.Context, output io.Writer) (int, error) {
			return exec(ctx, d.TaskName, driver.Command{Args: append([]string{d.Command}, d.Args...), Stdout: output, Stderr: output})
		})
	}
	return checks.TCP{Address: c.Address}
}

func urlOf(c *state.Check) string {
	return cmp.Or(c.Definition.Protocol, "http") + "://" + c.Address + "/" + strings.TrimPrefix(c.Definition.Path, "/")
}

// Reset takes a check back to its initial status, to be probed from an instant on, or not at all if that is 0.
func Reset(c *state.Check, from model.Instant) {
	c.State.Status = cmp.Or(model.CheckStatus(c.Definition.InitialStatus), model.Critical)
	c.State.Output, c.State.Code, c.State.Time = "", 0, 0
	c.Began, c.WellSince, c.IllSince, c.Unseen = from, 0, 0, false
}

// Observe records a result. One that only bears out a passing check changes nothing that the servers see.
func Observe(c *state.Check, result checks.Result, now model.Instant) {
	status, d := model.CheckStatus(result.Status), &c.Definition
	if c.State.Pending() || status != c.State.Status || status != model.Passing && result.Output != c.State.Output {
		c.State.Status, c.State.Output, c.State.Code, c.State.Time = status, result.Output, result.Code, now
	}
	since := func(holds bool, began model.Instant) model.Instant {
		if !holds {
			return 0
		}
		return cmp.Or(began, now)
	}
	well := status == model.Passing || status == model.Warning && d.OnUpdate == api.OnUpdateIgnoreWarn
	ill := d.CheckRestart != nil && d.CheckRestart.Limit > 0 &&
		(status == model.Critical || status == model.Warning && !d.CheckRestart.IgnoreWarnings)
	c.WellSince, c.IllSince, c.Unseen = since(well, c.WellSince), since(ill, c.IllSince), false
}
