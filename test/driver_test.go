package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/dockerd"
	"github.com/muster/muster/test/sandbox"
)

// A rig is an agent with one driver under test.
type rig struct {
	*agent
	t      *testing.T
	driver string
	engine *dockerd.Engine // if the driver has one
}

// TestEveryDriver is what users may expect of a task, whatever runs it.
func TestEveryDriver(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"raw_exec", "exec", "docker", "podman"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			if !sandbox.Enter(t) {
				return
			}
			r := startRig(t, driver, nil, "")
			t.Run("while the agent runs", func(t *testing.T) {
				behaviours := map[string]func(rig){
					"finishes with all its output":           finishesWithAllItsOutput,
					"fails with its code, and is restarted":  failsWithItsCode,
					"names a command that is missing":        namesAMissingCommand,
					"rotates its logs":                       rotatesItsLogs,
					"is operated and measured":               isOperated,
					"gets signals, and stops by its own":     getsSignals,
					"is killed if it does not stop":          isKilledAtLast,
					"runs commands with its own environment": runsCommands,
					"sees its templates, and their changes":  seesItsTemplates,
					"loses none of a last burst":             losesNoneOfALastBurst,
				}
				if driver != "raw_exec" {
					behaviours["is killed past its memory"] = isKilledPastItsMemory
				}
				if r.engine != nil {
					behaviours["publishes its ports"], behaviours["shares a bridge with no image to pull"] = publishesItsPorts, sharesItsGroupsBridge
				}
				r.each(t, behaviours)
			})
			outlivesTheAgent(r)
		})
	}
}

// startRig starts an engine if the driver needs one and is given none.
func startRig(t *testing.T, driver string, engine *dockerd.Engine, settings string) rig {
	config := strings.Replace(durable, "client { enabled = true }", "client {\n enabled = true\n cpu_total_compute = 100000\n}", 1)
	switch driver {
	case "exec":
		config += fmt.Sprintf("client { cgroup_parent = %q }\n%s", sandbox.Cgroup(), settings)
	case "docker":
		if engine == nil {
			engine = dockerd.Start(t)
		}
		config += engine.Plugin(settings)
	case "podman":
		engine = dockerd.StartPodman(t)
		config += fmt.Sprintf("plugin \"nomad-driver-podman\" {\n config {\n socket_path = %q\n cgroup_parent = \"/%s\"\n }\n}", engine.Endpoint, sandbox.Cgroup())
	}
	r := rig{startAgent(t, config), t, driver, engine}
	r.awaitHealth(true)
	return r
}

func (r rig) each(t *testing.T, behaviours map[string]func(rig)) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := *r.agent
			own.t = t
			behaviour(rig{&own, t, r.driver, r.engine.For(t)})
		})
	}
}

func (r rig) awaitHealth(healthy bool) {
	awaitValue(r.t, healthy, func() bool {
		nodes, _, err := r.API.Nodes().List(nil)
		require.NoError(r.t, err)
		return nodes[0].Drivers[r.driver].Healthy
	})
}

// A trial is a job of one task, named main. Its other texts go into the blocks of their names.
type trial struct{ kind, script, image, config, task, group string }

func (r rig) try(job trial) placed {
	name := strings.NewReplacer("/", "-", ",", "").Replace(r.t.Name()) + strconv.Itoa(len(r.jobIDs()))
	if job.kind == "" {
		job.kind = "service"
	}
	if job.script != "" {
		job.config += fmt.Sprintf("\ncommand = \"/bin/sh\"\nargs = [\"-c\", %q]", job.script)
	}
	if job.image == "" {
		job.image = dockerd.Image
	}
	if r.engine != nil {
		job.config += fmt.Sprintf("\nimage = %q", job.image)
	}
	if !strings.Contains(job.group, "restart {") {
		job.group += "\nrestart {\n attempts = 0\n mode = \"fail\"\n}"
	}
	if !strings.Contains(job.task, "resources {") {
		job.task += "\nresources { memory = 32 }"
	}
	if job.kind != "system" {
		job.group += "\nreschedule {\n attempts = 0\n unlimited = false\n}"
	}
	file := fmt.Sprintf("job %q {\n type = %q\n group \"g\" {\n %s\n task \"main\" {\n driver = %q\n config {\n%s\n}\n%s\n}\n}\n}",
		name, job.kind, job.group, r.driver, job.config, job.task)
	output, err := r.command(file, "job", "run", "-detach", "-").CombinedOutput()
	require.NoError(r.t, err, "%s", output)
	return placedOn(r.t, r.agent, name)
}

// ends waits for a status, and returns the task's events as "Type: message".
func (r rig) ends(p placed, status string) (events []string) {
	r.t.Helper()
	var alloc *api.Allocation
	eventually(r.t, func() (err error) {
		if alloc, _, err = r.API.Allocations().Info(p.ID, nil); err == nil && !alloc.ClientTerminalStatus() {
			return errors.New("the allocation has not ended")
		}
		return err
	})
	for _, event := range alloc.TaskStates["main"].Events {
		events = append(events, event.Type+": "+event.DisplayMessage)
	}
	require.Equal(r.t, status, alloc.ClientStatus, "%q\n%s", events, r.output(p, "stderr"))
	return events
}

// output joins the files of a stream.
func (r rig) output(p placed, stream string) (text string) {
	for n := range 100 {
		content, _ := os.ReadFile(fmt.Sprintf("%s/alloc/logs/main.%s.%d", p.Dir, stream, n))
		text += string(content)
	}
	return text
}

func (r rig) awaitOutput(p placed, part string) {
	eventually(r.t, func() error {
		if text := r.output(p, "stdout"); !strings.Contains(text, part) {
			alloc, _, err := r.API.Allocations().Info(p.ID, nil)
			if err == nil && alloc.ClientStatus == "failed" {
				r.ends(p, "running")
			}
			return fmt.Errorf("the output lacks %q: %.2000q", part, text)
		}
		return nil
	})
}

func (r rig) stop(p placed) {
	_, _, err := r.API.Jobs().Deregister(awaitAllocStatus(r.t, r.agent, p.ID, "running").JobID, false, nil)
	require.NoError(r.t, err)
}

// tell makes a file that the script awaits.
func (r rig) tell(p placed, name string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(p.Dir, "alloc", "data", name), nil, 0o644))
}

func awaiting(name string) string {
	return "until [ -e $NOMAD_ALLOC_DIR/data/" + name + " ]; do sleep 0.05; done; "
}

const idles = `echo ready; while :; do sleep 600 & wait $!; done`

func numbers(from, to int) string {
	var text strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

func finishesWithAllItsOutput(r rig) {
	p := r.try(trial{kind: "batch", task: `env { WORD = "two words" }`, script: `
		echo "$WORD"; test -S $(echo $NOMAD_UNIX_ADDR | cut -c8-) || exit 1; echo err >&2; echo kept > $NOMAD_TASK_DIR/a; echo shared > $NOMAD_ALLOC_DIR/data/b
		head -c 40000 /dev/zero | tr '\0' x; echo; printf 'no line end'`})
	require.Contains(r.t, r.ends(p, "complete"), "Terminated: Exit Code: 0")
	require.Equal(r.t, "two words\n"+strings.Repeat("x", 40000)+"\nno line end", strings.TrimSuffix(r.output(p, "stdout"), "\n"))
	require.Equal(r.t, "err\n", r.output(p, "stderr"))
	require.Equal(r.t, "kept\nshared\n", p.read("main/local/a")+p.read("alloc/data/b"))
}

func failsWithItsCode(r rig) {
	p := r.try(trial{script: "echo ran; exit 7", group: "restart {\n attempts = 1\n delay = \"1ms\"\n mode = \"fail\"\n}"})
	require.Contains(r.t, r.ends(p, "failed"), "Terminated: Exit Code: 7")
	require.Equal(r.t, "ran\nran\n", r.output(p, "stdout"))
}

func namesAMissingCommand(r rig) {
	events := r.ends(r.try(trial{config: `command = "no-such-program"`}), "failed")
	require.True(r.t, slices.ContainsFunc(events, func(event string) bool {
		return strings.HasPrefix(event, "Driver Failure") && strings.Contains(event, "no-such-program")
	}), "%q", events)
}

func rotatesItsLogs(r rig) {
	p := r.try(trial{kind: "batch", task: "logs {\n max_files = 2\n max_file_size = 1\n}", script: `line=$(head -c 999 /dev/zero | tr '\0' x); yes $line | head -n 2500; echo last`})
	r.ends(p, "complete")
	files, _ := filepath.Glob(p.Dir + "/alloc/logs/main.stdout.*")
	require.Len(r.t, files, 2)
	require.NoFileExists(r.t, p.Dir+"/alloc/logs/main.stdout.0")
	require.True(r.t, strings.HasSuffix(r.output(p, "stdout"), "x\nlast\n"))
}

func getsSignals(r rig) {
	p := r.try(trial{task: `kill_signal = "SIGUSR2"`, script: `trap 'echo hangup' HUP; trap 'echo goodbye; exit 0' USR2; ` + idles})
	r.awaitOutput(p, "ready")
	require.NoError(r.t, r.API.Allocations().Signal(awaitAllocStatus(r.t, r.agent, p.ID, "running"), nil, "main", "SIGHUP"))
	r.awaitOutput(p, "hangup")
	r.stop(p)
	require.Contains(r.t, r.ends(p, "complete"), "Terminated: Exit Code: 0")
	require.Equal(r.t, "ready\nhangup\ngoodbye\n", r.output(p, "stdout"))
}

func seesItsTemplates(r rig) {
	const value = `{{with nomadVar "seen"}}{{.v}}{{end}}`
	r.setItems("seen", "v", "1")
	p := r.try(trial{
		task: "kill_timeout = \"1ms\"\n" + templateBlock("${NOMAD_TASK_DIR}/deep/a", "a"+value, onHangup) +
			templateBlock("${NOMAD_SECRETS_DIR}/b", "B=b", "env = true") +
			templateBlock("${NOMAD_ALLOC_DIR}/c", `{{file (print (env "NOMAD_SECRETS_DIR") "/b")}}`, ""),
		script: `show() { echo $(cat $NOMAD_TASK_DIR/deep/a) $B $(cat $NOMAD_ALLOC_DIR/c); }; trap show HUP; show; ` + idles,
	})
	r.awaitOutput(p, "a1 b B=b\n")
	r.setItems("seen", "v", "2")
	r.awaitOutput(p, "a2 b B=b\n")
	r.stop(p)
}

func isKilledAtLast(r rig) {
	p := r.try(trial{task: `kill_timeout = "100ms"`, script: `trap '' INT TERM; ` + idles})
	r.awaitOutput(p, "ready")
	r.stop(p)
	require.Contains(r.t, strings.Join(r.ends(p, "complete"), "\n"), "Terminated: Exit Code: 137")
}

func runsCommands(r rig) {
	p := r.try(trial{script: idles, task: `
		env { WORD = "inside" }
		service {
			name = "commanded"
			check {
				type     = "script"
				command  = "/bin/sh"
				args     = ["-c", "echo $WORD; exit 1"]
				interval = "1s"
				timeout  = "30s"
			}
		}`})
	awaitValue(r.t, "inside\n", func() string {
		checks, _ := r.API.Allocations().Checks(p.ID, nil)
		for _, check := range checks {
			return check.Output
		}
		return ""
	})
}

func isKilledPastItsMemory(r rig) {
	p := r.try(trial{script: `x=x; while :; do x=$x$x; done`})
	require.Contains(r.t, strings.Join(r.ends(p, "failed"), "\n"), `Exit Message: "OOM Killed"`)
}

// outlivesTheAgent has one task write and another end while there is no agent.
func outlivesTheAgent(r rig) {
	writer := r.try(trial{kind: "batch", script: "seq 1 1000; echo a >&2; " + awaiting("away") +
		"seq 1001 2000; echo b >&2; echo > $NOMAD_TASK_DIR/wrote; " + awaiting("back") + "seq 2001 3000"})
	quitter := r.try(trial{kind: "batch", script: "echo ready; " + awaiting("away") + "echo > $NOMAD_TASK_DIR/gone; echo last; exit 3"})
	r.awaitOutput(writer, "\n1000\n")
	r.awaitOutput(quitter, "ready")
	awaitValue(r.t, "a\n", func() string { return r.output(writer, "stderr") })
	r.Stop()
	r.tell(writer, "away")
	r.tell(quitter, "away")
	writer.read("main/local/wrote")
	quitter.read("main/local/gone")
	r.Start()
	require.Contains(r.t, r.ends(quitter, "failed"), "Terminated: Exit Code: 3")
	require.Equal(r.t, "ready\nlast\n", r.output(quitter, "stdout"))
	r.awaitOutput(writer, "\n2000\n")
	r.Kill()
	r.Start()
	r.tell(writer, "back")
	r.ends(writer, "complete")
	require.Equal(r.t, numbers(1, 3000), r.output(writer, "stdout"))
	require.Equal(r.t, "a\nb\n", r.output(writer, "stderr"))
}

func losesNoneOfALastBurst(r rig) {
	p := r.try(trial{kind: "batch", script: "echo 0; " + awaiting("followed") + "seq 1 20000"})
	r.awaitOutput(p, "0\n")
	r.tell(p, "followed")
	r.ends(p, "complete")
	require.Equal(r.t, numbers(0, 20000), r.output(p, "stdout"))
}
