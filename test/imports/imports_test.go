// Package imports_test holds the architecture: which package may import which.
package imports_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	root     = "../.."
	internal = "github.com/muster/muster/internal/"
)

// leaves import nothing of ours but overload, and any package may import them.
const leaves = "atomicfile cgroup checks document model netns overload retry rolling s3 table textfile tmpfs transport version"

// rules says what each other package under internal/ may import besides the
// leaves. A name that ends in /** takes in the packages below it. The first rule
// that fits applies. Tests may import what they like.
var rules = []struct{ packages, mayImport string }{
	// Formats and protocols.
	{"config nodelink", ""},
	{"acl login/**", ""},
	{"access", "acl store identity keyring consulacl"},
	{"pki", "config"},
	{"vault consullink", "config pki"},
	{"consulacl connect intention", ""},
	{"configentry", "consulacl intention"},
	{"agenttoken", "config"},
	{"jobspec/**", "jobspec/** driver/docker/taskconfig"},
	{"telemetry", "config"},

	// The server, from its state outwards.
	{"store", ""},
	{"kv", "store"},
	{"dns", "catalog consulacl store config"},
	{"consulwatch", ""},
	{"gossip", ""},
	{"cluster", "store gossip"},
	{"events search", "store acl"},
	{"catalog", "store"},
	{"prepared", "catalog store"},
	{"trust", "store config configentry connect consulacl intention"},
	{"replicate", "store connect"},
	{"keyring", "store config vault"},
	{"variables", "keyring store workload"},
	{"scheduler/reconcile scheduler/place", ""},
	{"scheduler", "scheduler/** cluster store"},
	{"backup", "cluster store config"},
	{"audit", "config route"},
	{"why", "scheduler/** store"},
	{"identity", "keyring store config"},
	{"workload/**", "cluster store vault"},
	{"fleet", "cluster store nodelink"},
	{"member", "gossip nodelink"},
	{"route", "cluster store"},
	{"nomadapi/execstream", "route driver"},
	{"nomadapi", "why nomadapi/** driver login acl access catalog identity keyring variables pki events search replicate workload/** route cluster gossip store node jobspec config telemetry scheduler connect"},
	{"ui", "audit route store cluster config acl consulacl catalog kv trust intention jobspec/** why"},
	{"registration", "document"},
	{"local", "registration"},
	{"consulapi", "access prepared local registration dns consulacl catalog kv connect intention configentry member replicate route cluster gossip store config telemetry agenttoken trust"},
	{"server", "backup kv login identity vault keyring variables events replicate fleet workload/** scheduler cluster gossip store config route trust"},

	// The node.
	{"sandbox", ""},
	{"supervisor/**", "sandbox supervisor/**"},
	{"driver/**", "config pki sandbox driver/** supervisor/**"},
	{"node/**", "config vault consullink node/** driver/** supervisor/** nodelink connect intention"},
	{"simulate", "nodelink"},

	// Wiring and commands.
	{"migrate", "prepared acl config configentry consulacl jobspec"},
	{"agent", "trust audit consullink ui local registration consulwatch dns document vault consulapi consulacl member store acl access pki server nomadapi route cluster node/** driver/** nodelink config telemetry agenttoken"},
	{"cli/**", "migrate why registration document consulwatch cli/** pki agent cluster store simulate supervisor jobspec/** config configentry intention"},
}

// walls say what packages must not reach, even through others.
var walls = []struct{ packages, neverReach, because string }{
	{"node/** driver/** supervisor/** simulate local", "store cluster", "a node knows the cluster only through its link"},
	{"scheduler/reconcile scheduler/place", "table textfile transport version", "decisions are pure functions of the model"},
}

func TestLayers(t *testing.T) {
	for name, imports := range graph(t) {
		allowed, covered := mayImport(name)
		if !covered {
			t.Errorf("no rule covers internal/%s: give it a place in the table", name)
			continue
		}
		for _, imported := range imports {
			if !matches(allowed, imported) {
				t.Errorf("internal/%s may not import internal/%s", name, imported)
			}
		}
	}
}

func TestWalls(t *testing.T) {
	imports := graph(t)
	for _, wall := range walls {
		for name := range imports {
			if !matches(wall.packages, name) {
				continue
			}
			if way := wayTo(imports, name, wall.neverReach, map[string]bool{}); way != nil {
				t.Errorf("%s, but %s", strings.Join(way, " → "), wall.because)
			}
		}
	}
}

// Nomad's and Consul's client modules have an open licence, and the programs themselves do not.
func TestOnlyTheClientsOfNomadAndConsul(t *testing.T) {
	list := exec.Command("go", "list", "-e", "-deps", "-test", "-f", "{{.ImportPath}}", "./...")
	list.Dir, list.Stderr = root, os.Stderr
	packages, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	goMod, err := os.ReadFile(root + "/go.mod")
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(string(packages) + string(goMod)) {
		name, ok := strings.CutPrefix(word, "github.com/hashicorp/")
		if ok && matches("nomad/** consul/**", name) && !matches("nomad/api/** consul/api/**", name) {
			t.Errorf("muster depends on %s", word)
		}
	}
}

func mayImport(name string) (patterns string, covered bool) {
	if matches(leaves, name) {
		return "overload", true
	}
	for _, rule := range rules {
		if matches(rule.packages, name) {
			return leaves + " " + rule.mayImport, true
		}
	}
	return "", false
}

func matches(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		top, below := strings.CutSuffix(pattern, "/**")
		return name == top || below && strings.HasPrefix(name, top+"/")
	})
}

// wayTo returns a chain of imports from a package to one that matches, or nil.
func wayTo(imports map[string][]string, from, patterns string, seen map[string]bool) []string {
	if matches(patterns, from) {
		return []string{from}
	}
	seen[from] = true
	for _, next := range imports[from] {
		if seen[next] {
			continue
		}
		if way := wayTo(imports, next, patterns, seen); way != nil {
			return append([]string{from}, way...)
		}
	}
	return nil
}

// graph gives the packages under internal/ that each one imports. It reads the
// files itself, so that it sees those of every platform and go test's cache sees them too.
func graph(t *testing.T) map[string][]string {
	t.Helper()
	tree := os.DirFS(root + "/internal")
	imports := map[string][]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), root+"/internal/"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		ours := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			whole, _ := strconv.Unquote(spec.Path.Value)
			if imported, ok := strings.CutPrefix(whole, internal); ok && !slices.Contains(ours, imported) {
				ours = append(ours, imported)
			}
		}
		imports[path.Dir(name)] = ours
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(imports["nodelink"], "model") {
		t.Fatalf("the imports were not read: found only the packages %q", slices.Sorted(maps.Keys(imports)))
	}
	return imports
}
