package test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/creack/pty"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// A browser speaks the protocol by itself, to the agent that it is given. Nomad's client would call the node.
type browser struct {
	t      *testing.T
	ctx    context.Context
	socket *websocket.Conn
}

func (a *agent) openShell(t *testing.T, token, alloc, task, script string) browser {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	query := url.Values{"task": {task}, "command": {fmt.Sprintf(`["sh", "-c", %q]`, script)}, "ws_handshake": {"true"}}
	socket, _, err := websocket.Dial(ctx, a.URL+"/v1/client/allocation/"+alloc+"/exec?"+query.Encode(), nil) //nolint:bodyclose // the library does
	must(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	// A refusal may come first, and shows when it is read.
	_ = socket.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"version": 1, "auth_token": %q}`, token))
	return browser{t, ctx, socket}
}

func (b browser) send(in api.ExecStreamingIOOperation) error {
	return wsjson.Write(b.ctx, b.socket, api.ExecStreamingInput{Stdin: &in})
}

// read returns the output up to its end, or up to a frame that ends with a mark.
func (b browser) read(mark string) (output string, exit *api.ExecStreamingExitResult, err error) {
	var all strings.Builder
	for exit == nil && err == nil && (mark == "" || !strings.HasSuffix(all.String(), mark)) {
		var frame api.ExecStreamingOutput
		if err = wsjson.Read(b.ctx, b.socket, &frame); frame.Stdout != nil {
			all.Write(frame.Stdout.Data)
		}
		exit = frame.Result
	}
	return all.String(), exit, err
}

func (b browser) awaitOutput(want string) {
	output, _, err := b.read(want)
	require.NoError(b.t, err)
	require.Equal(b.t, want, output)
}

func (b browser) requireRefusal(reason string) {
	_, _, err := b.read("")
	require.ErrorContains(b.t, err, reason)
}

// lingering is a script whose processes are easy to find. One is in a group of its own, as a shell's jobs are.
const lingering = `exec bash -c 'set -m; sleep 7771 & echo ready; exec sleep 7772'`

func (a *agent) awaitNoLingering(t *testing.T) {
	eventually(t, func() error {
		for _, command := range processesIn(a.Dir) {
			if strings.Contains(command, "sleep 777") {
				return fmt.Errorf("%q is still running", command)
			}
		}
		return nil
	})
}

func TestExecReachesTheNodeThroughAnyAgent(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "", "", "")
	follower := r.others(r.leader())[0]
	node := r.addNode(follower)
	alloc := run(t, follower, "web")
	bystander := r.addNode(follower)

	sent := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	for _, through := range []*member{node, r.leader(), follower, bystander} {
		b := through.openShell(t, "", alloc, "main", "cat; exit 3")
		go func() {
			for part := bytes.NewBuffer(sent); part.Len() > 0 && b.send(api.ExecStreamingIOOperation{Data: part.Next(64 << 10)}) == nil; {
			}
			_ = b.send(api.ExecStreamingIOOperation{Close: true})
		}()
		output, exit, err := b.read("")
		require.NoError(t, err, through.Name)
		require.True(t, output == string(sent), "through %s, %d of %d bytes came back", through.Name, len(output), len(sent))
		require.Equal(t, 3, exit.ExitCode)
	}

	b := bystander.openShell(t, "", alloc, "main", lingering)
	b.awaitOutput("ready\n")
	must(t, b.socket.CloseNow())
	node.awaitNoLingering(t)

	b = follower.openShell(t, "", alloc, "main", lingering)
	b.awaitOutput("ready\n")
	must(t, follower.API.Allocations().Restart(&api.Allocation{ID: alloc}, "main", nil))
	b.requireRefusal("has ended")
	node.awaitNoLingering(t)

	const unknown = "11111111-1111-1111-1111-111111111111"
	bystander.openShell(t, "", unknown, "main", "true").requireRefusal("Unknown allocation")
	eventually(t, func() error {
		usage, err := bystander.API.Allocations().Stats(&api.Allocation{ID: alloc}, nil)
		if err != nil || usage.Tasks["main"] == nil {
			return fmt.Errorf("the task is not measured (%w)", err)
		}
		return nil
	})

	b = node.openShell(t, "", alloc, "main", lingering)
	b.awaitOutput("ready\n")
	node.Stop()
	node.awaitNoLingering(t)
}

func TestExecTakesItsCapabilitiesAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server { bootstrap_expect = 1 }"+withACLs, "-server")
	client := prepareAgent(t, nodeOf(server))
	client.Token = server.Token
	client.Start()
	alloc := server.newTeam(t, "ours").ids["alloc"]
	for name, rules := range map[string]string{
		"unisolated": `namespace "ours" { policy = "write" }`,
		"halfway":    `namespace "ours" { capabilities = ["alloc-node-exec"] }`,
		"elsewhere":  `namespace "default" { capabilities = ["alloc-exec", "alloc-node-exec"] }`,
	} {
		server.openShell(t, server.tokenFor(name, rules).SecretID, alloc, "t", "true").requireRefusal("Permission denied")
	}
	server.openShell(t, "", alloc, "t", "true").requireRefusal("Permission denied")

	token := server.tokenFor("operator", `namespace "ours" { capabilities = ["alloc-exec", "alloc-node-exec"] }`)
	b := server.openShell(t, token.SecretID, alloc, "t", lingering)
	b.awaitOutput("ready\n")
	must(t, failureOf(server.API.ACLTokens().Delete(token.AccessorID, nil)))
	b.requireRefusal("the token was revoked")
	client.awaitNoLingering(t)
	require.Contains(t, client.Log(), token.AccessorID)

	client.Stop()
	client.configure("closed.hcl", "client { disable_remote_exec = true }")
	client.Start()
	server.openShell(t, server.Token, alloc, "t", "true").requireRefusal("disable_remote_exec")
}

func TestExecFollowsTheTerminal(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	alloc := run(t, &member{agent: a}, "web")
	const script = `trap 'stty size' WINCH; trap 'echo interrupted' INT; sleep 777 & stty size; while :; do wait; done`
	cmd := a.command("", "alloc", "exec", alloc, "sh", "-c", script)
	cmd.Stdin = nil
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Skipf("this machine has no pseudo-terminals: %v", err)
	}
	defer screen.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	lines := bufio.NewScanner(screen)
	expect := func(want string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), want) {
				return
			}
		}
		t.Fatalf("the terminal never showed %q", want)
	}
	expect("30 100")
	must(t, pty.Setsize(screen, &pty.Winsize{Rows: 50, Cols: 120}))
	expect("50 120")
	must(t, failureOf(io.WriteString(screen, "\x03")))
	expect("interrupted")
	must(t, failureOf(io.WriteString(screen, "\r~.")))
	expect("the session was closed")
	require.Error(t, cmd.Wait())
	a.awaitNoLingering(t)
}

func TestUsageCountsAllOfATasksProcesses(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("raw_exec is measured only on Linux")
	}
	a := startAgent(t, "", "-dev")
	// The one that is busy and holds memory has left the task's session, and lost its parent.
	script := `(setsid sh -c 'held=$(head -c 30000000 /dev/zero | tr "\0" x); while :; do :; done' &); exec sleep 600`
	must(t, a.command(batchJob(1, script), "job", "run", "-detach", "-").Run())
	eventually(t, func() error {
		allocs, _, err := a.API.Allocations().List(nil)
		if err != nil || len(allocs) == 0 {
			return fmt.Errorf("nothing is placed (%w)", err)
		}
		usage, err := a.API.Allocations().Stats(&api.Allocation{ID: allocs[0].ID}, nil)
		if err != nil {
			return err
		}
		if cpu, memory := usage.ResourceUsage.CpuStats, usage.ResourceUsage.MemoryStats; cpu.UserMode == 0 || cpu.TotalTicks == 0 || memory.RSS < 30e6 {
			return fmt.Errorf("it uses %+v and %+v", cpu, memory)
		}
		return nil
	})
}

// isOperated is part of TestEveryDriver.
func isOperated(r rig) {
	p := r.try(trial{script: idles, task: `env { WORD = "inside" }`})
	r.awaitOutput(p, "ready")
	alloc := awaitAllocStatus(r.t, r.agent, p.ID, "running")
	exec := func(stdin io.Reader, sizes chan api.TerminalSize, script string) (code int, stdout, stderr string) {
		ctx, cancel := context.WithTimeout(r.t.Context(), patience)
		defer cancel()
		var out, errs strings.Builder
		code, err := r.API.Allocations().Exec(ctx, alloc, "main", sizes != nil, []string{"/bin/sh", "-c", script}, stdin, &out, &errs, sizes, nil)
		require.NoError(r.t, err)
		return code, out.String(), errs.String()
	}
	code, stdout, stderr := exec(strings.NewReader(numbers(1, 50000)), nil, "cat; echo $WORD >&2; exit 5")
	require.Equal(r.t, []any{5, true, "inside\n"}, []any{code, stdout == numbers(1, 50000), stderr})

	keyboard, typist := io.Pipe()
	defer typist.Close()
	sizes := make(chan api.TerminalSize, 1)
	sizes <- api.TerminalSize{Height: 31, Width: 97}
	code, stdout, _ = exec(keyboard, sizes, `until [ "$(stty size 2>&1)" = "31 97" ]; do sleep 0.05; done; echo sized >&2; exit 6`)
	require.Equal(r.t, []any{6, "sized\r\n"}, []any{code, stdout})

	b := r.openShell(r.t, "", p.ID, "main", "echo $$ >$NOMAD_TASK_DIR/pid; echo ready; exec sleep 600")
	b.awaitOutput("ready\n")
	require.NoError(r.t, b.socket.CloseNow())
	awaitValue(r.t, "", func() string {
		_, command, _ := exec(strings.NewReader(""), nil, "cat /proc/$(cat $NOMAD_TASK_DIR/pid)/cmdline")
		return command
	})

	usage, err := r.API.Allocations().Stats(alloc, nil)
	require.NoError(r.t, err)
	require.Contains(r.t, usage.Tasks, "main")
	require.Positive(r.t, usage.ResourceUsage.MemoryStats.RSS+usage.ResourceUsage.MemoryStats.Usage)
	r.stop(p)
}
