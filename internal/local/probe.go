package local

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

const scriptTimeout = 30 * time.Second

// probe translates a definition for package checks.
func (s *State) probe(c *check) checks.Check {
	probed := checks.Check{
		Interval: time.Duration(c.Interval), Timeout: time.Duration(c.Timeout), MaxOutput: s.maxOutput(c),
		Initial: string(c.verdict.Status), Refresh: max(s.config.OutputInterval, 1),
		SuccessBeforePassing: c.SuccessBeforePassing, FailuresBeforeWarning: c.FailuresBeforeWarning, FailuresBeforeCritical: c.FailuresBeforeCritical,
	}
	tlsIf := func(used bool) *tls.Config {
		if !used {
			return nil
		}
		return &tls.Config{ServerName: c.TLSServerName, InsecureSkipVerify: c.TLSSkipVerify}
	}
	switch c.Type() {
	case registration.HTTP:
		probed.Probe = checks.HTTP{URL: c.HTTP, Method: c.Method, Header: c.Header, Body: c.Body, TLS: tlsIf(true), DisableRedirects: c.DisableRedirects}
	case registration.TCP:
		probed.Probe = checks.TCP{Address: c.TCP, TLS: tlsIf(c.TCPUseTLS)}
	case registration.UDP:
		probed.Probe = checks.UDP{Address: c.UDP}
	case registration.GRPC:
		address, service, _ := strings.Cut(c.GRPC, "/")
		probed.Probe = checks.GRPC{Address: address, Service: service, TLS: tlsIf(c.GRPCUseTLS)}
	case registration.H2Ping:
		probed.Probe = checks.H2Ping{Address: c.H2PING, TLS: tlsIf(c.H2PingUseTLS == nil || *c.H2PingUseTLS)}
	case registration.Script:
		probed.Probe, probed.Timeout = script(c.Args), cmp.Or(probed.Timeout, scriptTimeout)
	}
	return probed
}

func (s *State) permitScript(c *check) error {
	switch {
	case c.Type() != registration.Script, s.config.ScriptChecks, c.fromFile && s.config.LocalScriptChecks:
		return nil
	case c.fromFile:
		return model.Conflictf("Scripts are disabled on this agent; to enable, configure 'enable_script_checks' or 'enable_local_script_checks' to true")
	}
	return model.Conflictf("Scripts are disabled on this agent from remote calls; to enable, configure 'enable_script_checks' to true")
}

// script runs a command on the host, in a process group that a timeout kills whole.
func script(args []string) checks.Command {
	return func(ctx context.Context, output io.Writer) (int, error) {
		command := exec.CommandContext(ctx, args[0], args[1:]...)
		command.Stdout, command.Stderr = output, output
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
		command.WaitDelay = time.Second // for a child that it left behind with the pipe
		err := command.Run()
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
			return 0, err
		}
		return command.ProcessState.ExitCode(), nil
	}
}
