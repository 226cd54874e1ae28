package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs each file in testdata. Besides testscript's own commands they have:
//
//	agent start [FLAG...]          start a development agent, and set NOMAD_ADDR, NOMAD_TOKEN, CONSUL_HTTP_ADDR and RPC_ADDR
//	agent consul [FLAG...]         start one under the name consul, and set CONSUL_HTTP_ADDR and DNS_ADDR
//	agent hangup|stop              send it SIGHUP; or interrupt it and require a clean exit
//	exits CODE PROGRAM [ARG...]    run a program and require its exit code
//	until REGEXP PROGRAM [ARG...]  run a program until its standard output matches
//	capture NAME [REGEXP]          set a variable to the last standard output, or a group in it
//	no-processes                   require that all that the script started has ended
func TestScripts(t *testing.T) { runScripts(t, "testdata", setUpScript) }

func runScripts(t *testing.T, dir string, setUp func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"agent":        scriptCommand(1, agentCommand),
			"exits":        scriptCommand(2, exitsCommand),
			"until":        scriptCommand(2, untilCommand),
			"capture":      scriptCommand(1, captureCommand),
			"no-processes": scriptCommand(0, noProcessesCommand),
		},
	})
}

// A scriptState is what a script's commands share.
type scriptState struct{ agent *agent }

func setUpScript(env *testscript.Env) error {
	examples, err := filepath.Abs("../examples")
	env.Setenv("EXAMPLES", examples)
	env.Setenv("JOBS", filepath.Join(examples, "../test/testdata/jobs"))
	env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
	// Until a script starts an agent it must reach none, least of all the developer's own.
	env.Setenv("NOMAD_ADDR", "unix://"+filepath.Join(env.WorkDir, "no-agent"))
	env.Setenv("CONSUL_HTTP_ADDR", env.Getenv("NOMAD_ADDR"))
	env.Values[scriptState{}] = &scriptState{}
	env.Defer(func() { killProcessesIn(env.T().(failer), env.WorkDir) })
	return err
}

func scriptCommand(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command needs %d arguments, and cannot be negated", minArgs)
		}
		run(ts, args)
	}
}

func agentCommand(ts *testscript.TestScript, args []string) {
	state := ts.Value(scriptState{}).(*scriptState)
	switch args[0] {
	case "start":
		a := newAgent(ts, ts.MkAbs("agent"), "", append(args[1:], "-dev")...)
		ts.Defer(a.Kill)
		a.Start()
		state.agent = a
		ts.Setenv("NOMAD_ADDR", a.URL)
		ts.Setenv("CONSUL_HTTP_ADDR", a.DiscoveryURL())
		ts.Setenv("NOMAD_TOKEN", a.Token)
		ts.Setenv("RPC_ADDR", a.RPC)
	case "consul":
		c := newConsul(ts, ts.MkAbs("agent"), "", append(args[1:], "-dev")...)
		ts.Defer(c.Kill)
		c.Start()
		state.agent = c.agent
		ts.Setenv("CONSUL_HTTP_ADDR", c.URL)
		ts.Setenv("DNS_ADDR", c.DNS)
	case "hangup":
		state.agent.Signal(syscall.SIGHUP)
	case "stop":
		state.agent.Stop()
	default:
		ts.Fatalf("unknown action %q", args[0])
	}
}

func exitsCommand(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

func untilCommand(ts *testscript.TestScript, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if !want.MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %#q", args[0])
		}
		return nil
	})
}

func captureCommand(ts *testscript.TestScript, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(value)
		if len(match) < 2 {
			ts.Fatalf("no group matches %#q", args[1])
		}
		value = match[1]
	}
	ts.Setenv(args[0], value)
}

func noProcessesCommand(ts *testscript.TestScript, _ []string) {
	eventually(ts, func() error { return noProcessesIn(ts.Getenv("WORK")) })
}
