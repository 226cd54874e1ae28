package config_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
)

// TestScenarios runs the files in testdata, which have two commands. `file NAME`
// writes its input to a file. `load` takes flags as its input, perhaps after
// the program's name, and prints the warnings and then the errors, or each field that starts with one of its arguments.
func TestScenarios(t *testing.T) {
	scenarios, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, scenarios, func(t *testing.T, path string) {
		t.Chdir(t.TempDir())
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "file" {
				write(t, d.CmdArgs[0].Key, []byte(d.Input))
				return ""
			}
			agent, warnings, err := load(t, strings.Fields(d.Input)...)
			var out strings.Builder
			for _, warning := range warnings {
				if !strings.Contains(warning, "no private address") { // that depends on the machine
					fmt.Fprintln(&out, "warning:", warning)
				}
			}
			if err != nil {
				return out.String() + err.Error()
			}
			all := fields(t, agent)
			for _, arg := range d.CmdArgs {
				for _, name := range slices.Sorted(maps.Keys(all)) {
					if strings.HasPrefix(name+".", arg.Key+".") {
						fmt.Fprintln(&out, name, "=", all[name])
					}
				}
			}
			return out.String()
		})
	})
}

func load(t *testing.T, args ...string) (*config.Agent, []string, error) {
	t.Helper()
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	var load config.Load
	switch program := append(args, "")[0]; program {
	case "consul":
		load, args = config.ConsulFlags(flags), args[1:]
	case "nomad":
		load, args = config.Flags(flags, program), args[1:]
	default:
		load = config.Flags(flags, "muster")
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	agent, warnings, err := load()
	if agent != nil {
		agent.Reread = nil // functions are never equal
	}
	return agent, warnings, err
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// fields flattens the agent's JSON, which is what the API shows.
func fields(t *testing.T, agent *config.Agent) map[string]string {
	text, err := json.Marshal(agent, model.JSON)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	var add func(name string, value jsontext.Value)
	add = func(name string, value jsontext.Value) {
		var members map[string]jsontext.Value
		if value.Kind() != '{' || json.Unmarshal(value, &members) != nil {
			all[name[1:]] = string(value)
		}
		for key, member := range members {
			add(name+"."+key, member)
		}
	}
	add("", text)
	return all
}
