package migrate

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/document"
)

// An agent's API shows its configuration under other names than its files use, and with every default filled in.
// These tables give, for a field of /v1/agent/self, the setting that it stands for and, after a space, the default
// if that is not empty, 0 or false. They say nothing of what muster supports: config judges the settings.
const (
	nomadFields = `
Audit.Enabled audit.enabled
Autopilot.EnableCustomUpgrades autopilot.enable_custom_upgrades
Autopilot.EnableRedundancyZones autopilot.enable_redundancy_zones
Client.AllocMountsDir client.alloc_mounts_dir
Client.Artifact.DisableFilesystemIsolation client.artifact.disable_filesystem_isolation
Client.BridgeNetworkSubnetIPv6 client.bridge_network_subnet_ipv6
Client.CgroupParent client.cgroup_parent
Client.DisableRemoteExec client.disable_remote_exec
Client.Drain.Deadline client.drain_on_shutdown.deadline
Client.GCVolumesOnNodeGC client.gc_volumes_on_node_gc
Client.NetworkSpeed client.network_speed
Client.NoHostUUID client.no_host_uuid true
Client.Options client.options
Client.PreferredAddressFamily client.preferred_address_family
Client.TemplateConfig.DisableSandbox client.template.disable_file_sandbox
Consuls.Addr consul.address 127.0.0.1:8500
Consuls.GRPCAddr consul.grpc_address
Consuls.Name consul.name default
Consuls.Namespace consul.namespace
EnableDebug enable_debug
EnableSyslog enable_syslog
LogFile log_file
Server.EnabledSchedulers server.enabled_schedulers
Server.JobDefaultPriority server.job_default_priority 50
Server.JobMaxCount server.job_max_count
Server.JobMaxPriority server.job_max_priority 100
Server.LicensePath server.license_path
Server.NumSchedulers server.num_schedulers
Server.PlanRejectionTracker.Enabled server.plan_rejection_tracker.enabled
Server.RaftSnapshotThreshold server.raft_snapshot_threshold
Server.RaftTrailingLogs server.raft_trailing_logs
TLSConfig.RPCUpgradeMode tls.rpc_upgrade_mode
Telemetry.CirconusAPIApp telemetry.circonus_api_app
Telemetry.CirconusCheckSubmissionURL telemetry.circonus_submission_url
Telemetry.DataDogAddr telemetry.datadog_address
Telemetry.IncludeAllocMetadataInMetrics telemetry.include_alloc_metadata_in_metrics
Telemetry.StatsdAddr telemetry.statsd_address
Telemetry.StatsiteAddr telemetry.statsite_address
UI.Label.Text ui.label.text
Vaults.Name vault.name default`

	consulFields = `
AutoConfig.Enabled auto_config.enabled
AutoEncryptAllowTLS auto_encrypt.allow_tls
AutoEncryptTLS auto_encrypt.tls
AutoReloadConfig auto_reload_config
AutopilotRedundancyZoneTag autopilot.redundancy_zone_tag
AutopilotUpgradeVersionTag autopilot.upgrade_version_tag
CAPath ca_path
ConnectCAProvider connect.ca_provider consul
ConnectMeshGatewayWANFederationEnabled connect.enable_mesh_gateway_wan_federation
DisableRemoteExec disable_remote_exec true
DiscardCheckOutput discard_check_output
DNSDisableCompression dns_config.disable_compression
EnableAgentTLSForChecks enable_agent_tls_for_checks
EnableDebug enable_debug
EnableSyslog enable_syslog
EncryptVerifyIncoming encrypt_verify_incoming true
EncryptVerifyOutgoing encrypt_verify_outgoing true
GRPCPort ports.grpc -1
GRPCTLSPort ports.grpc_tls -1
HTTPBlockEndpoints http_config.block_endpoints
LogFile log_file
Logging.EnableSyslog enable_syslog
Logging.LogFilePath log_file
PrimaryGateways primary_gateways
SegmentName segment
SerfAllowedCIDRsLAN serf_lan_allowed_cidrs
SerfAllowedCIDRsWAN serf_wan_allowed_cidrs
Telemetry.CirconusAPIApp telemetry.circonus_api_app
Telemetry.DogstatsdAddr telemetry.dogstatsd_addr
TranslateWANAddrs translate_wan_addrs
UIDir ui_dir
UnixSocketUser unix_sockets.user`
)

// checkAgent judges the settings that the agent's API shows to have been set.
func checkAgent(ctx context.Context, from *reader) ([]Finding, error) {
	self, err := get[struct{ Config, DebugConfig json.RawMessage }](ctx, from, "/v1/agent/self")
	if err != nil || from.muster {
		return nil, err
	}
	fields, text := nomadFields, self.Config
	if from.program == Consul {
		fields, text = consulFields, self.DebugConfig
	}
	shown, err := document.Parse("agent", text)
	if err != nil {
		return nil, err
	}
	var set []document.Entry
	for line := range strings.Lines(strings.TrimSpace(fields)) {
		words := strings.Fields(line)
		usual := words[2:]
		if len(usual) == 0 || usual[0] != "true" {
			usual = append(usual, "", "0", "false")
		}
		for _, e := range descend(shown, strings.Split(words[0], ".")) {
			if len(e.Entries) > 0 || slices.ContainsFunc(e.Values, func(value string) bool { return !slices.Contains(usual, value) }) {
				set = append(set, nest(strings.Split(words[1], "."), e))
			}
		}
	}
	for _, plugin := range descend(shown, []string{"Plugins"}) { // their settings are shown as they were written
		for _, name := range descend(plugin.Entries, []string{"Name"}) {
			for _, block := range descend(plugin.Entries, []string{"Config"}) {
				set = append(set, nest([]string{"plugin", strings.Join(name.Values, ""), "config"}, block))
			}
		}
	}
	var found []Finding
	_, judged := config.CheckFragment(from.program.dialect(), set)
	for _, f := range judged {
		f.At = "" // a line of the API's answer
		found = append(found, fromConfig(f))
	}
	return found, nil
}

func descend(entries []document.Entry, path []string) (found []document.Entry) {
	for _, e := range entries {
		switch {
		case e.Name != path[0]:
		case len(path) == 1:
			found = append(found, e)
		default:
			found = append(found, descend(e.Entries, path[1:])...)
		}
	}
	return found
}

// nest puts an entry's value at another path.
func nest(path []string, e document.Entry) document.Entry {
	if len(path) > 1 {
		e = document.Entry{Shape: document.Block, Entries: []document.Entry{nest(path[1:], e)}}
	}
	e.Name = path[0]
	return e
}

func fromConfig(f config.Finding) Finding {
	if f.Verdict.Fatal() {
		return Finding{Unsupported, f.String()}
	}
	return Finding{Differs, f.String()}
}
