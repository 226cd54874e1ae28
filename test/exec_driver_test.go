package test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/sandbox"
)

func TestExecDriver(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	r := startRig(t, "exec", nil, "server {\n default_scheduler_config { memory_oversubscription_enabled = true }\n}")
	t.Run("while the agent runs", func(t *testing.T) {
		r.each(t, map[string]func(rig){
			"sees only its own":             seesOnlyItsOwn,
			"shares the host's processes":   sharesTheHostsProcesses,
			"has the capabilities it asks":  hasItsCapabilities,
			"refuses what is not allowed":   refusesWhatIsNotAllowed,
			"lays its files over the host":  laysItsFilesOverTheHost,
			"keeps to its limits":           keepsToItsLimits,
			"ends by signals as process 1":  endsBySignals,
			"lets its children finish":      letsItsChildrenFinish,
			"is entered and measured":       isEnteredAndMeasured,
			"cannot redirect a later mount": cannotRedirectAMount,
		})
	})
	isKilledForMemoryUnseen(r)
	for _, id := range r.jobIDs() {
		_, _, err := r.API.Jobs().Deregister(id, true, nil)
		require.NoError(t, err)
	}
	awaitValue(t, "", func() string {
		_ = r.API.System().GarbageCollect()
		v1, _ := filepath.Glob("/sys/fs/cgroup/*/" + sandbox.Cgroup() + "/*-*")
		v2, _ := filepath.Glob("/sys/fs/cgroup/" + sandbox.Cgroup() + "/*-*")
		return strings.Join(append(v1, v2...), " ") + mountsIn(t, r.Dir)
	})
}

func mountsIn(t *testing.T, dir string) string {
	mounts, err := os.ReadFile("/proc/self/mounts")
	require.NoError(t, err)
	return strings.Join(regexp.MustCompile(regexp.QuoteMeta(dir)+`/.*`).FindAllString(string(mounts), -1), "\n")
}

// prints runs a script to its end, and returns its words.
func (r rig) prints(job trial) string {
	job.kind = "batch"
	p := r.try(job)
	r.ends(p, "complete")
	return strings.Join(strings.Fields(r.output(p, "stdout")), " ")
}

func seesOnlyItsOwn(r rig) {
	require.Equal(r.t,
		"nobody 1 / /proc/1 /alloc /local /secrets NoNewPrivs: 1 "+
			"fd full null ptmx pts random shm stderr stdin stdout tty urandom zero 0 1 2 3 "+
			"wrote /tmp wrote /local wrote /secrets wrote /alloc/data wrote /dev/shm wrote / by name",
		r.prints(trial{script: `id -un; echo $$ $PWD /proc/[0-9]* $NOMAD_ALLOC_DIR $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR
			grep NoNewPrivs /proc/self/status; ls /dev; ls /proc/self/fd; ls -A /tmp /private 2>/dev/null | grep -v :
			for d in /tmp /local /secrets /alloc/data /dev/shm / /etc /usr /bin /private /sys /alloc/logs; do touch $d/x 2>/dev/null && echo wrote $d; done
			for f in /root /home /var /etc/shadow ` + r.Dir + `; do test -r $f && echo reads $f; done
			echo by name > /dev/stdout`}))
	own, err := os.Readlink("/proc/self/ns/ipc")
	require.NoError(r.t, err)
	require.NotEqual(r.t, own, r.prints(trial{script: "readlink /proc/self/ns/ipc"}))
	require.Equal(r.t, own+" /local", r.prints(trial{script: "readlink /proc/self/ns/ipc; pwd", config: "ipc_mode = \"host\"\nwork_dir = \"/local\""}))
}

func sharesTheHostsProcesses(r rig) {
	own, err := os.Readlink("/proc/self/ns/pid")
	require.NoError(r.t, err)
	p := r.try(trial{kind: "batch", config: `pid_mode = "host"`, script: `set -e
		setsid sleep 600 & echo $!; readlink /proc/self/ns/pid; echo > /local/a; ln /local/a /local/b; mkdir /local/c; ln /local/a /local/c/a`})
	r.ends(p, "complete")
	left, namespace, _ := strings.Cut(r.output(p, "stdout"), "\n")
	require.Equal(r.t, own+"\n", namespace)
	awaitValue(r.t, true, func() bool { _, err := os.Stat("/proc/" + left); return err != nil })
}

func hasItsCapabilities(r rig) {
	const script = `grep -E 'Cap(Eff|Bnd)' /proc/self/status | cut -f2 | cut -c9-`
	for config, want := range map[string]string{
		``:                    "00000400 a80405fb",
		`cap_add = ["CHOWN"]`: "00000401 a80405fb",
		"cap_drop = [\"all\"]\ncap_add = [\"cap_kill\"]": "00000020 00000020",
	} {
		require.Equal(r.t, want, r.prints(trial{script: script, config: config}), config)
	}
}

func refusesWhatIsNotAllowed(r rig) {
	for job, want := range map[trial]string{
		{task: `user = "root"`}:              `does not let tasks run as the user "root"`,
		{config: `cap_add = ["sys_admin"]`}:  "cap_add asks for sys_admin, which this node's allow_caps does not allow",
		{config: `cap_drop = ["flying"]`}:    `"flying" in cap_drop is not a capability`,
		{config: `pid_mode = "shared"`}:      `pid_mode must be "private" or "host", not "shared"`,
		{config: `work_dir = "/no/such/in"`}: "cannot enter the folder /no/such/in: no such file or directory",
	} {
		job.script = "true"
		require.Contains(r.t, strings.Join(r.ends(r.try(job), "failed"), "\n"), want)
	}
}

func laysItsFilesOverTheHost(r rig) {
	file := func(name, text string) string {
		return fmt.Sprintf("template {\n destination = %q\n data = %q\n}\n", name, text)
	}
	require.Equal(r.t, "own root", r.prints(trial{
		config: `command = "run"`,
		task:   file("etc/app.conf", "own\n") + file("local/run", "#!/bin/sh\ncat /etc/app.conf; head -c 4 /etc/passwd"),
	}))
}

func keepsToItsLimits(r rig) {
	const script = `cd /sys/fs/cgroup; grep Cpus_allowed_list /proc/self/status | cut -f2 | grep -cx "$NOMAD_CPU_CORES"
		cat memory.max || cat memory/memory.limit_in_bytes`
	require.Equal(r.t, "1 67108864", r.prints(trial{script: script, task: "resources {\n cores = 1\n memory = 32\n memory_max = 64\n}"}))
	require.Contains(r.t, []string{"1024", "100"}, r.prints(trial{
		script: "cd /sys/fs/cgroup; cat cpu/cpu.shares || cat cpu.weight", task: "resources {\n cpu = 1024\n memory = 32\n}",
	}))
	p := r.try(trial{config: "pids_limit = 3", script: "for n in 1 2 3 4; do sleep 600 & echo $n; done"})
	r.ends(p, "failed")
	require.Equal(r.t, "1\n2\n", r.output(p, "stdout"))
}

func endsBySignals(r rig) {
	const sleeps = "command = \"sleep\"\nargs = [\"600\"]"
	stopped := r.try(trial{config: sleeps, task: `kill_timeout = "30s"`})
	r.stop(stopped)
	require.Contains(r.t, r.ends(stopped, "complete"), "Terminated: Exit Code: 130, Signal: 2")

	signalled := r.try(trial{config: sleeps})
	alloc := awaitAllocStatus(r.t, r.agent, signalled.ID, "running")
	require.NoError(r.t, r.API.Allocations().Signal(alloc, nil, "main", "SIGWINCH"))
	require.NoError(r.t, r.API.Allocations().Signal(alloc, nil, "main", "SIGHUP"))
	require.Contains(r.t, r.ends(signalled, "failed"), "Terminated: Exit Code: 129, Signal: 1")
}

func letsItsChildrenFinish(r rig) {
	p := r.try(trial{
		task:   "kill_signal = \"SIGTERM\"\nkill_timeout = \"30s\"",
		script: `sh -c 'trap "sleep 0.2; echo flushed; exit" TERM; sleep 600 & echo ready; wait'; echo carried on`,
	})
	r.awaitOutput(p, "ready")
	r.stop(p)
	require.Contains(r.t, r.ends(p, "complete"), "Terminated: Exit Code: 143, Signal: 15")
	require.Equal(r.t, "ready\nflushed\n", r.output(p, "stdout"))
}

func isEnteredAndMeasured(r rig) {
	p := r.try(trial{script: "echo mine > /tmp/mark; " + idles})
	r.awaitOutput(p, "ready")
	alloc := awaitAllocStatus(r.t, r.agent, p.ID, "running")
	for terminal, want := range map[bool]string{false: "nobody mine sh", true: "nobody mine sh terminal"} {
		var output bytes.Buffer
		script := `id -un; cat /tmp/mark /proc/1/comm; cmp /proc/1/cgroup /proc/self/cgroup; test -t 0 && echo terminal > /dev/tty; exit 4`
		code, err := r.API.Allocations().Exec(context.Background(), alloc, "main", terminal, []string{"sh", "-c", script},
			strings.NewReader(""), &output, &output, make(chan api.TerminalSize), nil)
		require.NoError(r.t, err)
		require.Equal(r.t, want, strings.Join(strings.Fields(output.String()), " "))
		require.Equal(r.t, 4, code)
	}
	stats, err := r.API.Allocations().Stats(alloc, nil)
	require.NoError(r.t, err)
	require.NotZero(r.t, stats.Tasks["main"].ResourceUsage.MemoryStats.Usage)
}

func cannotRedirectAMount(r rig) {
	p := r.try(trial{script: "echo ready; " + awaiting("moved") + "exit 1", group: "restart {\n attempts = 1\n delay = \"1ms\"\n mode = \"fail\"\n}"})
	r.awaitOutput(p, "ready")
	require.NoError(r.t, os.Rename(p.Dir+"/main/local", p.Dir+"/main/was"))
	require.NoError(r.t, os.Symlink(r.Dir, p.Dir+"/main/local"))
	r.tell(p, "moved")
	require.Contains(r.t, strings.Join(r.ends(p, "failed"), "\n"), "at /local: a symlink is in the way")
	require.Equal(r.t, "ready\n", r.output(p, "stdout"))
}

// isKilledForMemoryUnseen has a task outgrow its memory while there is neither an agent nor a supervisor.
func isKilledForMemoryUnseen(r rig) {
	p := r.try(trial{script: "echo ready; " + awaiting("away") + "echo > /local/growing; x=x; while :; do x=$x$x; done"})
	r.awaitOutput(p, "ready")
	r.Kill()
	for pid, args := range processesIn(r.Dir) {
		if strings.HasPrefix(args, "muster-supervisor") {
			require.NoError(r.t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	r.tell(p, "away")
	p.read("main/local/growing")
	r.Start()
	require.Contains(r.t, strings.Join(r.ends(p, "failed"), "\n"), "OOM Killed")
}

// Root is allowed here, and sees the folder above the agent's.
func TestExecDriverWithRoot(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	var view []byte
	for _, name := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		view = fmt.Appendf(view, "%q = %q\n", name, name)
	}
	r := startRig(t, "exec", nil, fmt.Sprintf("client {\n options { \"user.denylist\" = \"\" }\n chroot_env {\n%s%q = \"/host\"\n}\n}", view, os.TempDir()))
	own := "/host" + strings.TrimPrefix(r.Dir, os.TempDir())
	require.Equal(t, "0 agent.log config data", r.prints(trial{task: `user = "root"`, script: `id -u; ls ` + own + `; ls -A ` + own + `/data
		test -e /etc/passwd && echo sees /etc
		touch /usr/x && echo wrote /usr
		test -w /proc/sys/kernel/hostname && echo may write a sysctl
		mknod /local/zero c 1 5 && head -c 1 /local/zero >/dev/null && echo opened a device
		true`}))
}

func TestSecretsAreInMemory(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	r := startRig(t, "raw_exec", nil, "")
	p := r.try(trial{task: "resources { secrets = 2 }\nidentity { file = true }", script: idles})
	r.awaitOutput(p, "ready")
	mounts := mountsIn(t, r.Dir)
	require.Regexp(t, `main/secrets tmpfs .*noexec.*size=2048k`, mounts)
	require.Contains(t, mounts, "main/private tmpfs")
	require.NoError(t, os.WriteFile(p.Dir+"/main/secrets/own", []byte("kept\n"), 0o600))
	require.ErrorIs(t, os.WriteFile(p.Dir+"/main/secrets/large", make([]byte, 3<<20), 0o600), syscall.ENOSPC)
	require.NoError(t, os.Remove(p.Dir+"/main/secrets/large"))
	require.FileExists(t, p.Dir+"/main/secrets/api.sock")

	r.Kill()
	r.Start()
	require.NoError(t, r.API.Allocations().Restart(awaitAllocStatus(t, r.agent, p.ID, "running"), "", nil))
	r.awaitOutput(p, "ready\nready")
	require.Equal(t, mounts, mountsIn(t, r.Dir))
	require.Equal(t, "kept\n", p.read("main/secrets/own"))
}

func TestDevAgentLeavesNoMount(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	for _, end := range []func(*agent){(*agent).Stop, (*agent).Kill} {
		a := startAgent(t, "", "-dev")
		a.submitJob(a.workJob(1, "sleep 600"))
		for deadline := time.Now().Add(patience); mountsIn(t, a.Dir) == ""; { // no pause, to end it in the worst moment
			require.True(t, time.Now().Before(deadline), "nothing was mounted")
		}
		end(a)
		awaitValue(t, "", func() string { return mountsIn(t, a.Dir) })
	}
}
