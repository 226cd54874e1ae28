package test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// saysWhy waits until `job why` has an exit code and prints all the patterns.
func (a *agent) saysWhy(job string, code int, patterns ...string) {
	eventually(a.t, func() error {
		command := a.command("", "job", "why", job)
		said, _ := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != code {
			return fmt.Errorf("job why exits with %d:\n%s", got, said)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)" + pattern).Match(said) {
				return fmt.Errorf("job why does not say %s:\n%s", pattern, said)
			}
		}
		return nil
	})
}

func TestJobWhy(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	leader := r.leader()
	through := r.others(leader)[0]
	node := r.addNode(through)
	submit := func(name, top, group, task, script string) {
		text := fmt.Sprintf("job %q {\n%s\ngroup \"g\" {\n%s\ntask \"t\" {\ndriver = \"raw_exec\"\n%s\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", %q]\n}\n}\n}\n}", name, top, group, task, script)
		said, err := through.command(text, "job", "run", "-detach", "-").CombinedOutput()
		require.NoError(t, err, "%s", said)
	}
	const quick = "update {\nmin_healthy_time = \"1ms\"\nprogress_deadline = \"0s\"\nauto_revert = true\n}\nrestart { attempts = 0 }"

	through.prints(true, "", "job", "run", "-detach", "../examples/troubled.nomad.hcl")
	submit("well", "", quick, "", "sleep 600")
	submit("deaf", "", "network {\nport \"http\" {}\n}\nservice {\nname = \"deaf\"\nport = \"http\"\ncheck {\nname = \"open\"\ntype = \"tcp\"\ninterval = \"1s\"\ntimeout = \"1s\"\n}\n}", "", "sleep 600")
	submit("unfed", "", "", "template {\ndestination = \"local/x\"\ndata = \"{{ key \\\"absent\\\" }}\"\n}", "sleep 600")
	submit("spent", `type = "batch"`, "restart { attempts = 0 }\nreschedule { attempts = 0 }", "", "echo last words; exit 7")
	submit("calls", "type = \"batch\"\nparameterized {}", "", "resources { cpu = 900000000 }", "true")
	through.prints(true, "", "job", "dispatch", "-detach", "calls")
	troubled := []string{
		`^greedy: 1 of 1 not placed. 1 node lacks 64000000 MiB of memory \(the closest, ` + node.Name + `, has \d+\)`,
		`^  Fix: Lower the memory of task "idle" from 64000000 to \d+ MiB`,
		`^brittle: Task "serve" of allocation \w+ on ` + node.Name + ` exits with 3, and has been restarted .*\n(.*\n)*  \| DATABASE_URL is not set\n  Fix: `,
	}
	through.saysWhy("troubled", 2, troubled...)
	through.saysWhy("well", 0, `^well runs 1 of 1 allocation. Nothing is amiss.$`)

	leader.Kill()
	r.forget(leader)
	r.leader()
	through.saysWhy("troubled", 2, troubled...)
	through.saysWhy("deaf", 2, `Check "open" of service "deaf" is critical .*connection refused`, `Fix: Have the task listen on the port "http"`)
	through.saysWhy("unfed", 2, `has not started. Template: Missing: .*absent`)
	through.saysWhy("spent", 2, `exits with 7. It will not be replaced.\n  \| last words\n.*job eval -force-reschedule spent`)
	through.saysWhy("calls", 2, `^calls runs when it is dispatched: 1 pending`, `calls/dispatch-.*lacks 900000000 MHz of cpu`)

	submit("well", "", quick, "template {\ndestination = \"local/x\"\ndata = \"{{ .Nothing.Here }\"\n}", "sleep 600")
	through.saysWhy("well", 2, `^well runs 1 of 1`, `Version 1 was undone`, `Task "t" .* cannot run: `)
	through.prints(true, "", "job", "stop", "well")
	through.saysWhy("well", 2, "`muster job start well`")
}
