//go:build linux

package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func TestBatchTaskRunsOnce(t *testing.T) {
	r := startRig(t)
	task := shell("t", "echo hello")
	task.RestartPolicy.Attempts = 3
	alloc := newAlloc(model.Batch, task)
	report := r.run(alloc, model.AllocComplete)
	require.Equal(t, []string{"Received", "Task Setup", "Started", "Terminated"}, kinds(report.Tasks[0]))
	require.Equal(t, "hello\n", r.stdout(alloc, "t"))
}

func TestTaskIsDetached(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Batch, shell("t", `ls /proc/$$/fd; test $(cut -d' ' -f6 /proc/$$/stat) = $$ -a $(cut -d' ' -f6 /proc/$PPID/stat) = $PPID`))
	r.run(alloc, model.AllocComplete) // it and its supervisor lead sessions, which no terminal's Ctrl-C reaches
	require.Equal(t, "0\n1\n2\n", r.stdout(alloc, "t"))
}

func TestEnvironment(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "secret")
	t.Setenv("KEPT", "kept")
	t.Setenv("DROP_ME", "x")
	r := newRig(t)
	r.start()
	task := shell("t", `env; echo "args=${meta.rack} ${env["A"]} $${KEPT} ${NOMAD_PORT_my-p}"; echo score=$(cat /proc/self/oom_score_adj)`)
	task.Config["denied_envvars"], task.Config["oom_score_adj"] = []any{"DROP_*"}, 1000
	task.Env = map[string]string{"A": "${B}/${node.unique.name}", "B": "${NOMAD_META_a-b}", "KEPT": "${KEPT}!", "C": "${nope} ${KEPT:-x}"}
	task.Resources.Networks = []model.Network{{DynamicPorts: []model.Port{{Label: "old"}}}}
	other := shell("o", "true")
	other.Resources.Networks = task.Resources.Networks
	alloc := newAlloc(model.Batch, task, other)
	alloc.Job.Meta = map[string]string{"a-b": "${attr.kernel.name}", "k": "job"}
	alloc.TaskGroup().Meta = map[string]string{"k": "group"}
	alloc.TaskGroup().Networks = []model.Network{{DynamicPorts: []model.Port{{Label: "my-p", To: 80}}}}
	alloc.Ports = []model.Address{{IP: "127.0.0.1", Port: 1}, {IP: "::1", Port: 2}, {IP: "127.0.0.1", Port: 3}}
	r.run(alloc, model.AllocComplete)

	dir, out := filepath.Join(r.config.AllocDir, alloc.ID.String()), r.stdout(alloc, "t")
	require.Subset(t, strings.Split(out, "\n"), []string{
		"A=linux/n1", "KEPT=kept!", "C=${nope} ${KEPT:-x}", "args=r1 linux/n1 kept! 80", "score=1000",
		"NOMAD_META_a_b=linux", "NOMAD_META_A_B=linux", "NOMAD_META_K=group",
		"NOMAD_PORT_my_p=80", "NOMAD_HOST_PORT_my_p=1", "NOMAD_ADDR_my_p=127.0.0.1:1", "NOMAD_ADDR_old=[::1]:2", "NOMAD_PORT_o_old=3",
		"NOMAD_ALLOC_NAME=" + alloc.Job.ID + ".g[0]", "NOMAD_DC=dc1", "NOMAD_REGION=global", "NOMAD_MEMORY_LIMIT=100",
		"PWD=" + dir + "/t", "NOMAD_TASK_DIR=" + dir + "/t/local", "NOMAD_SECRETS_DIR=" + dir + "/t/secrets", "NOMAD_ALLOC_DIR=" + dir + "/alloc",
	})
	require.NotContains(t, out, "VAULT_TOKEN")
	require.NotContains(t, out, "DROP_ME")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	r := startRig(t)
	config := func(key string, value any) func(*model.Task) {
		return func(task *model.Task) { task.Config[key] = value }
	}
	for _, c := range []struct {
		spoil        func(*model.Task)
		event, cause string
	}{
		{config("cgroup_v2_override", "x"), "Failed Validation", `raw_exec does not support the config key "cgroup_v2_override"`},
		{config("oom_score_adj", "high"), "Failed Validation", `cannot use the value of "oom_score_adj"`},
		{config("command", ""), "Failed Validation", `needs the config key "command"`},
		{config("work_dir", "here"), "Failed Validation", "must be an absolute path"},
		{config("args", []any{"${NOMAD_PORT_htp}"}), "Failed Validation", "${NOMAD_PORT_htp} is not set"},
		{config("command", "no-such"), "Driver Failure", `"no-such" was not found`},
		{config("command", "/etc/passwd"), "Driver Failure", "is not executable"},
		{config("work_dir", "/no/such"), "Driver Failure", "/no/such: no such file"},
		{func(task *model.Task) { task.Templates = []model.Template{{DestPath: "../other/f"}} }, "Setup Failure", "outside the task's folder"},
		{func(task *model.Task) { task.Driver = "qemu" }, "Setup Failure", `no driver "qemu"`},
		{func(task *model.Task) { task.User = "no-such" }, "Setup Failure", `no user "no-such"`},
		{func(task *model.Task) { task.KillSignal = "SIGNOPE" }, "Setup Failure", `"SIGNOPE" is not a signal`},
		{func(task *model.Task) { task.Name = "../t" }, "Setup Failure", "cannot be the name"},
		{func(task *model.Task) {
			task.Env = map[string]string{"a": "boom"}
			for name := 'b'; name <= 'z'; name++ {
				task.Env[string(name)] = strings.Repeat("${"+string(name-1)+"}", 10)
			}
		}, "Setup Failure", "more than 4 MiB"},
	} {
		task := shell("t", "true")
		task.RestartPolicy.Attempts = 3
		c.spoil(task)
		state := r.run(newAlloc(model.Service, task), model.AllocFailed).Tasks[0]
		require.Contains(t, lastEvent(t, state, c.event).Message, c.cause)
		require.Zero(t, state.Restarts)
	}
}

func TestRestartsUntilThePolicyIsSpent(t *testing.T) {
	r := startRig(t)
	ready := r.line()
	failing, sibling := shell("a", "read x < %s; echo try; exit 3", ready), shell("b", "exec sleep 1d")
	failing.RestartPolicy.Attempts, failing.RestartPolicy.Delay = 2, time.Millisecond
	alloc := newAlloc(model.Service, failing, sibling)
	r.assign(alloc)
	r.awaitEvent(alloc, 1, "Started")
	for range 3 {
		ready.say()
	}
	tasks := r.awaitStatus(alloc, model.AllocFailed).Tasks
	require.Equal(t, "try\ntry\ntry\n", r.stdout(alloc, "a"))
	require.EqualValues(t, 2, tasks[0].Restarts)
	require.Len(t, tasks[0].Events, model.MaxTaskEvents)
	require.Equal(t, "3", lastEvent(t, tasks[0], "Terminated").Details.Get("exit_code"))
	require.Equal(t, "true", lastEvent(t, tasks[0], "Not Restarting").Details.Get("fails_task"))
	require.Equal(t, []string{"Received", "Task Setup", "Started", "Sibling Task Failed", "Killing", "Terminated", "Killed"}, kinds(tasks[1]))
	require.Equal(t, "Exit Code: 130, Signal: 2", lastEvent(t, tasks[1], "Terminated").Message)
	require.False(t, tasks[1].Failed)
}

func hooked(task *model.Task, hook string, sidecar bool) *model.Task {
	task.Lifecycle = &api.TaskLifecycle{Hook: hook, Sidecar: sidecar}
	return task
}

func TestLifecycle(t *testing.T) {
	r := startRig(t)
	said, proceed := r.line(), r.line()
	main := shell("main", "")
	main.Config = map[string]any{"command": "made.sh"} // found in local/, and made executable
	alloc := newAlloc(model.Batch,
		hooked(shell("post", "echo poststop > %s", said), "poststop", false),
		main,
		hooked(shell("init", `printf '#!/bin/sh\nread x < %s; echo main > %s' > ../main/local/made.sh; echo init > %[2]s`, proceed, said), "prestart", false),
		hooked(shell("side", "exec sleep 1d"), "prestart", true),
		hooked(shell("after", "echo poststart > %s", said), "poststart", false),
	)
	r.assign(alloc)
	require.Equal(t, []string{"init", "poststart"}, []string{said.hear(), said.hear()})
	proceed.say()
	require.Equal(t, []string{"main", "poststop"}, []string{said.hear(), said.hear()})
	tasks := r.awaitStatus(alloc, model.AllocComplete).Tasks
	require.Contains(t, kinds(tasks[3]), "Main Tasks Dead")
	require.Less(t, tasks[3].FinishedAt, tasks[0].StartedAt)
}

func TestLeaderTakesTheOthersWithIt(t *testing.T) {
	r := startRig(t)
	leader := shell("leader", "true")
	leader.Leader = true
	tasks := r.run(newAlloc(model.Batch, leader, shell("other", "exec sleep 1d")), model.AllocComplete).Tasks
	require.Contains(t, kinds(tasks[1]), "Leader Task Dead")
}

func TestOtherUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a task as another user")
	}
	r := startRig(t)
	const script = `set -e; id -un >> /dev/stdout; touch local/a secrets/a ../alloc/data/$USER ../alloc/$USER; ! ls ../%s/secrets`
	a, b := shell("a", script, "b"), shell("b", script, "a")
	a.User, b.User = "nobody", "daemon"
	alloc := newAlloc(model.Batch, a, b)
	r.run(alloc, model.AllocComplete)
	require.Equal(t, "nobody\n", r.stdout(alloc, "a"))

	stranger := shell("t", "! cd ../../%s && ! cd %s && ! ls ../..", alloc.ID, r.journal())
	stranger.User = "bin"
	r.run(newAlloc(model.Batch, stranger), model.AllocComplete)
}

func TestNodeSettingsRefuseTasks(t *testing.T) {
	r := newRig(t)
	r.config.RawExec, r.config.Denials.UserDenylist = false, []string{"root"}
	r.start()
	require.False(t, r.node.Fingerprint().Drivers["raw_exec"].Healthy)
	state := r.run(newAlloc(model.Batch, shell("t", "true")), model.AllocFailed).Tasks[0]
	require.Contains(t, lastEvent(t, state, "Driver Failure").Message, "disabled")

	task := shell("t", "true")
	task.User = "0"
	state = r.run(newAlloc(model.Batch, task), model.AllocFailed).Tasks[0]
	require.Contains(t, lastEvent(t, state, "Setup Failure").Message, `run as the user "root"`)
}

func BenchmarkShortTasks(b *testing.B) {
	for name, count := range map[string]int{"one": 1, "two hundred": 200} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.start()
			task := shell("t", "")
			task.Config = map[string]any{"command": "/bin/true"}
			job := newAlloc(model.Batch, task).Job
			for b.Loop() {
				allocs := make([]*model.Alloc, count)
				for i := range allocs {
					allocs[i] = &model.Alloc{ID: model.NewID(), Job: job, Group: "g"}
				}
				r.assign(allocs...)
				for _, alloc := range allocs {
					r.awaitStatus(alloc, model.AllocComplete)
				}
			}
		})
	}
}
