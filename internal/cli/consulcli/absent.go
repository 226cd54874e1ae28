package consulcli

import "github.com/muster/muster/internal/cli/command"

// absentCommands are those of Consul's that have nothing to act on in muster.
func absentCommands() []command.Command {
	const (
		noLogin   = `the Consul face has no auth methods; it takes tasks' identities as they are, and tokens from "acl token create"`
		ownProxy  = `muster runs each sidecar inside the agent, for a job's service with "connect { sidecar_service {} }"`
		noPeering = "muster has no cluster peering; join datacenters with \"join -wan\""
		noLicense = "muster is free software, with no licence key and no usage reports"
	)
	return []command.Command{
		{Name: "acl auth-method", Absent: noLogin},
		{Name: "acl binding-rule", Absent: noLogin},
		{Name: "acl templated-policy", Absent: `muster takes the built-in ones in "-templated-policy", but does not list them`},
		{Name: "acl translate-rules", Absent: `muster has no legacy tokens; "muster migrate copy" upgrades them`},
		{Name: "connect envoy", Absent: ownProxy},
		{Name: "connect expose", Absent: "muster has no ingress gateways"},
		{Name: "connect proxy", Absent: ownProxy},
		{Name: "connect redirect-traffic", Absent: "muster has no transparent proxy"},
		{Name: "exec", Absent: "agents take no remote commands; run a sysbatch job on the nodes instead"},
		{Name: "license", Absent: noLicense},
		{Name: "login", Absent: noLogin},
		{Name: "logout", Absent: noLogin},
		{Name: "namespace", Absent: "the Consul face has only the default namespace"},
		{Name: "operator area", Absent: `muster has no network areas; join datacenters with "join -wan"`},
		{Name: "operator usage", Absent: `muster counts nothing for billing; "catalog services" and "catalog nodes" list what there is`},
		{Name: "operator utilization", Absent: noLicense},
		{Name: "partition", Absent: "the Consul face has only the default partition"},
		{Name: "peering", Absent: noPeering},
		{Name: "resource", Absent: "muster does not serve Consul's resource API"},
		{Name: "services export", Absent: noPeering},
		{Name: "services exported-services", Absent: noPeering},
		{Name: "snapshot agent", Absent: `the servers take snapshots on a schedule themselves; see "muster operator snapshot status"`},
		{Name: "snapshot decode", Absent: `to look into a snapshot, use "snapshot inspect" or restore it to a development agent`},
		{Name: "troubleshoot", Absent: "it examines Envoy, which muster does not use"},
	}
}
