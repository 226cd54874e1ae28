package acl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func grantOf(t *testing.T, policies ...string) *Grant {
	g := &Grant{Kind: Client}
	for _, rules := range policies {
		policy, err := Parse(rules)
		require.NoError(t, err)
		g.Policies = append(g.Policies, policy)
	}
	return g
}

func TestTheClosestRuleDecidesAndDenyWins(t *testing.T) {
	g := grantOf(t,
		`namespace "*" { policy = "read" }  namespace "prod-*" { policy = "deny" }  namespace "prod-web" { capabilities = ["read-logs"] }`,
		`{"namespace": {"prod-web": {"capabilities": ["dispatch-job"]}, "*-x": {"policy": "write"}, "y-*": {"policy": "deny"}}}`,
		`namespace { policy = "write" }  node { policy = "write" }  agent { policy = "write" }`,
		`agent { policy = "deny" }`)
	for _, c := range []struct {
		namespace  string
		capability Capability
		want       bool
	}{
		{"dev", ReadJob, true}, {"dev", RegisterJob, false}, {"default", RegisterJob, true}, {"default", AllocNodeExec, false},
		{"prod-db", ReadJob, false}, {"prod-web", ReadLogs, true}, {"prod-web", DispatchJob, true}, {"prod-web", ReadJob, false},
		{"a-x", PurgeJob, true}, {"y-x", ReadJob, false},
	} {
		require.Equal(t, c.want, g.In(c.namespace, c.capability), "%+v", c)
	}
	require.True(t, g.Has(NodeScope, Read))
	require.False(t, g.Has(AgentScope, Read))
	require.False(t, g.Has(OperatorScope, Read))
	require.False(t, g.Sees("prod-db"))
}

func TestATaskReadsItsOwnVariables(t *testing.T) {
	g := grantOf(t, `namespace "a" { variables {
		path "nomad/jobs/web/g" { capabilities = ["deny"] }
		path "shared/*" { capabilities = ["read"] }
	} }`)
	g.Kind, g.Workload = Workload, &model.Workload{Namespace: "a", JobID: "web", Group: "g", Task: "t"}
	for path, want := range map[string]bool{
		"nomad/jobs": true, "nomad/jobs/web": true, "nomad/jobs/web/g": false, "nomad/jobs/web/g/t": true, "shared/x": true,
		"nomad": false, "nomad/jobs/web2": false, "nomad/jobs/web/h": false, "nomad/jobs/web/g/u": false, "nomad/jobs/web/g/t/x": false,
	} {
		require.Equal(t, want, g.Variable("a", path, VarRead), path)
		require.False(t, g.Variable("a", path, VarWrite), path)
		require.False(t, g.Variable("b", path, VarRead), path)
	}
}

func TestAFaultInAPolicyIsNamed(t *testing.T) {
	for rules, want := range map[string]string{
		`# node { policy = "read" }`:                                            "no rule",
		`namspace "a" { policy = "deny" }`:                                      "namspace",
		`namespace "a" { polcy = "deny" }`:                                      "polcy",
		`namespace "a" { policy = "denied" }`:                                   "denied",
		`namespace "a b" { policy = "read" }`:                                   "a b",
		`node_pool { policy = "read" }`:                                         "needs a name",
		`node { capabilities = ["read"] }`:                                      "capabilities",
		`namespace "a" { variables { path "/x" { capabilities = ["read"] } } }`: "slash",
		strings.Repeat("a {", 1000):                                             "nested",
	} {
		_, err := Parse(rules)
		require.ErrorIs(t, err, model.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func TestAnEmptyPolicyAllowsNothing(t *testing.T) {
	require.False(t, grantOf(t, "").Anywhere(^Deny))
}

func TestAnOutlineSpellsOutWhatRulesImply(t *testing.T) {
	const rules = `namespace "a" {
		capabilities = ["host-volume-create", "csi-write-volume"]
		variables { path "x/*" { capabilities = ["read"] } }
	}
	namespace "b" { policy = "deny" capabilities = ["read-job"] }
	node_pool "p" { policy = "write" }
	host_volume "v" { policy = "read" }
	plugin { policy = "write" }`
	require.Equal(t, &Outline{
		Namespaces: []NamespaceTerms{
			{
				NamedTerms{"a", Terms{"", []string{"csi-write-volume", "host-volume-create", "host-volume-read"}}},
				&VariableTerms{[]PathTerms{{"x/*", []string{"list", "read"}}}},
			},
			{NamedTerms{"b", Terms{"deny", []string{"deny"}}}, nil},
		},
		NodePools:   []NamedTerms{{"p", Terms{"write", []string{"delete", "read", "write"}}}},
		HostVolumes: []NamedTerms{{"v", Terms{"read", []string{"mount-readonly"}}}},
		Plugin:      &Terms{Policy: "write"},
		Raw:         rules,
	}, Describe(rules))
}
