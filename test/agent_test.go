package test

import (
	"bytes"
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

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/tmpfs"
)

// durable configures an agent that is both server and client, and keeps its state.
const durable = `
server {
  enabled          = true
  bootstrap_expect = 1
}
client { enabled = true }
plugin "raw_exec" {
  config { enabled = true }
}
`

// An agent is a `muster agent` process on free loopback ports.
type agent struct {
	API *api.Client
	URL string
	RPC string         // the leader's RPC address
	Dir string         // holds its configuration, data and log
	TLS *api.TLSConfig // for API, if it is HTTPS

	// Token is what API and commands carry. An agent that turns out to have ACLs is bootstrapped, unless it is joining.
	Token string

	joining bool // Start does not wait for a leader

	program string       // the binary, or a link to it
	connect func() error // makes the client, and passes once the agent is ready

	t       failer
	args    []string
	env     []string // besides the usual
	process *exec.Cmd
	exited  chan struct{}
}

// startAgent starts an agent with a configuration and flags such as -dev, and waits
// until it is ready. It and all that it started end with the test.
func startAgent(t *testing.T, config string, flags ...string) *agent {
	t.Helper()
	a := newAgent(t, t.TempDir(), config, flags...)
	t.Cleanup(func() {
		a.Kill()
		killProcessesIn(t, a.Dir)
		if t.Failed() {
			t.Logf("the agent's log:\n%s", a.Log())
		}
	})
	a.Start()
	return a
}

func newAgent(t failer, dir, config string, flags ...string) *agent {
	a := &agent{t: t, Dir: dir, program: binary, args: append([]string{"agent", "-config", filepath.Join(dir, "config")}, flags...)}
	a.connect = a.connectToScheduler
	a.setPorts("0", "0")
	a.configure("2-test.hcl", config)
	if config != "" {
		a.args = append(a.args, "-data-dir", filepath.Join(dir, "data"))
	}
	return a
}

func (a *agent) configure(name, text string) {
	must(a.t, os.MkdirAll(filepath.Join(a.Dir, "config"), 0o755))
	must(a.t, os.WriteFile(filepath.Join(a.Dir, "config", name), []byte(text), 0o644))
}

// Start starts the agent, with the same ports and data if it has run before.
func (a *agent) Start() {
	log, err := os.OpenFile(filepath.Join(a.Dir, "agent.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	must(a.t, err)
	defer log.Close()
	earlier := len(a.Log())
	process, exited := exec.Command(a.program, a.args...), make(chan struct{})
	process.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + a.Dir + "/"}, a.env...)
	process.Stdout, process.Stderr = log, log
	must(a.t, process.Start())
	a.process, a.exited = process, exited
	go func() {
		_ = process.Wait() // Stop reads the outcome
		close(exited)
	}()

	banner := regexp.MustCompile(`(?m)^Address += (\S+)\n`)
	eventually(a.t, func() error {
		select {
		case <-exited:
			a.t.Fatalf("the agent exited:\n%s", a.Log()[earlier:])
		default:
		}
		match := banner.FindStringSubmatch(a.Log()[earlier:])
		if match == nil {
			return errors.New("the agent has printed no address")
		}
		a.URL = match[1]
		return a.connect()
	})
}

func (a *agent) connectToScheduler() (err error) {
	if token, err := os.ReadFile(filepath.Join(a.Dir, "data", "tokens", "management")); err == nil {
		a.Token = strings.TrimSpace(string(token))
	}
	a.API, err = api.NewClient(&api.Config{Address: a.URL, TLSConfig: a.TLS, SecretID: a.Token})
	must(a.t, err)
	if err = a.ready(); err == nil {
		a.pinPorts()
	}
	return err
}

// pinPorts makes the next start bind the ports that this one was given.
func (a *agent) pinPorts() {
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	rpc := "0"
	if self, err := a.API.Agent().Self(); err == nil && a.RPC != "" && self.Stats["nomad"]["leader"] == "true" {
		rpc = port(a.RPC)
	}
	a.setPorts(port(a.URL), rpc)
}

func (a *agent) setPorts(http, rpc string) {
	a.configure("1-ports.hcl", fmt.Sprintf("ports {\n http = %s\n rpc = %s\n serf = 0\n}", http, rpc))
}

// ready passes once there is a leader, and the agent's own node, if it has one, is ready.
func (a *agent) ready() error {
	self, err := a.API.Agent().Self()
	if err != nil && strings.Contains(err.Error(), "response code: 403") && a.Token == "" {
		if a.joining {
			return nil
		}
		return errors.Join(err, a.bootstrap())
	}
	if err != nil || a.joining {
		return err
	}
	if a.RPC, err = a.API.Status().Leader(); err != nil || a.RPC == "" {
		return errors.Join(errors.New("no leader"), err)
	}
	id := self.Stats["client"]["node_id"]
	if id == "" {
		return nil
	}
	node, _, err := a.API.Nodes().Info(id, nil)
	if err == nil && node.Status != api.NodeStatusReady {
		return fmt.Errorf("the node is %s", node.Status)
	}
	return err
}

// bootstrap gives the agent its first management token.
func (a *agent) bootstrap() error {
	token, _, err := a.API.ACLTokens().Bootstrap(nil)
	if err == nil {
		a.use(token.SecretID)
	}
	return err
}

func (a *agent) use(token string) {
	a.Token = token
	a.API.SetSecretID(token)
}

// Signal sends a signal to the agent alone.
func (a *agent) Signal(signal os.Signal) { must(a.t, a.process.Process.Signal(signal)) }

// Stop interrupts the agent and requires a clean exit.
func (a *agent) Stop() {
	a.Signal(os.Interrupt)
	eventually(a.t, func() error {
		select {
		case <-a.exited:
			return nil
		default:
			return errors.New("the agent has not stopped")
		}
	})
	if !a.process.ProcessState.Success() {
		a.t.Fatalf("the agent ended with %v:\n%s", a.process.ProcessState, a.Log())
	}
}

// Kill ends the agent as a crash would, if it is running.
func (a *agent) Kill() {
	if a.process != nil {
		_ = a.process.Process.Kill() // fails only if it has ended
		<-a.exited
	}
}

// Log is all that the agent has printed.
func (a *agent) Log() string {
	text, err := os.ReadFile(filepath.Join(a.Dir, "agent.log"))
	must(a.t, err)
	return string(text)
}

// processesIn returns the command lines, by ID, of the processes that a test started
// in its own folder. Supervisors and tasks leave their parent, so they are known by
// that folder in their arguments or environment.
func processesIn(dir string) map[int]string {
	found := map[int]string{}
	entries, _ := filepath.Glob("/proc/[0-9]*")
	for _, entry := range entries {
		// Those that cannot be read have ended or are another user's.
		args, _ := os.ReadFile(entry + "/cmdline")
		env, _ := os.ReadFile(entry + "/environ")
		if bytes.Contains(args, []byte(dir+"/")) || bytes.Contains(env, []byte(dir+"/")) {
			pid, _ := strconv.Atoi(filepath.Base(entry))
			found[pid] = strings.ReplaceAll(string(args), "\x00", " ")
		}
	}
	return found
}

func noProcessesIn(dir string) error {
	if left := processesIn(dir); len(left) > 0 {
		return fmt.Errorf("processes are left: %v", left)
	}
	return nil
}

func killProcessesIn(t failer, dir string) {
	eventually(t, func() error {
		for pid := range processesIn(dir) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has ended
		}
		return noProcessesIn(dir)
	})
	tmpfs.UnmountAll(dir) // an agent that is killed leaves its tasks' secrets for the next
}
