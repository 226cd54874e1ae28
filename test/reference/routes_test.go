package reference_test

import (
	"maps"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/route"
)

var destinations = []struct {
	route.Destination
	name, meaning string
}{
	{route.Leader, "leader", "The region's leader, or for a read with `stale`, any of its servers"},
	{route.AnyServer, "server", "Any server, even with no leader"},
	{route.AuthoritativeRegion, "authority", "The leader of the authoritative region, or of the primary datacenter"},
	{route.Local, "agent", "The agent that was asked"},
	{route.AllocNode, "allocation's node", "The node that runs the allocation"},
	{route.NamedNode, "named node", "The node in `node_id`, or else the agent's own"},
	{route.NamedAgent, "named agent", "The node in `node_id`, the server in `server_id`, or else the agent that was asked"},
}

func TestRoutes(t *testing.T) {
	var p page
	p.linef("# Routes\n\n[The HTTP API](../api.md) has what all routes share. `PUT` stands for `POST` too. Any agent passes a request on to where it is answered:")
	p.linef("\n| Answered by | That is |\n| --- | --- |")
	for _, d := range destinations {
		p.linef("| %s | %s |", d.name, d.meaning)
	}
	p.linef("\n## The Nomad face\n\nOn port 4646. CSI's routes answer as a cluster with no plugin does.")
	p.routes(t, (&nomadapi.API{Config: new(config.Agent), Tokens: &route.Tokens[*acl.Grant]{Path: nomadapi.GrantPath}}).Routes())
	p.linef("\n## The Consul face\n\nOn port 8500; see [discovery](../discovery.md).")
	settings := new(config.Agent)
	settings.Discovery.Connect.Enabled = true
	p.routes(t, (&consulapi.API{Config: settings, Tokens: &route.Tokens[*consulacl.Grant]{Path: "/v1/internal/grant"}}).Routes())
	p.mustBe(t, "routes.md")
}

// refusal matches the names of the handlers of features that muster lacks.
var refusal = regexp.MustCompile(`\.(absentRoutes|no[A-Z]\w*)\b`)

// routes lists a table, without what agents only ask each other.
func (p *page) routes(t *testing.T, routes []route.Route) {
	methods, refused := map[string][]string{}, map[string]bool{}
	for _, row := range routes {
		for method, path := range map[string]string{"GET": row.Get, "PUT": row.Put, "DELETE": row.Delete} {
			switch {
			case path == "" || strings.HasPrefix(path, "/v1/internal/") || strings.HasPrefix(path, "/v1/enroll/"):
			case refusal.MatchString(runtime.FuncForPC(reflect.ValueOf(row.Do).Pointer()).Name()):
				refused["`"+path+"`"] = true
			default:
				key := path + " " + nameOf(t, row.At)
				methods[key] = append(methods[key], method)
			}
		}
	}
	p.linef("\n| Route | Methods | Answered by |\n| --- | --- | --- |")
	for _, key := range slices.Sorted(maps.Keys(methods)) {
		path, at, _ := strings.Cut(key, " ")
		served := slices.DeleteFunc([]string{"GET", "PUT", "DELETE"}, func(m string) bool { return !slices.Contains(methods[key], m) })
		p.linef("| `%s` | %s | %s |", path, strings.Join(served, " "), at)
	}
	if len(refused) > 0 {
		p.linef("\nThese belong to features that muster lacks, and say so: %s.", strings.Join(slices.Sorted(maps.Keys(refused)), ", "))
	}
}

func nameOf(t *testing.T, at route.Destination) string {
	for _, d := range destinations {
		if d.Destination == at {
			return d.name
		}
	}
	require.FailNow(t, "a destination has no name", "%d", at)
	return ""
}
