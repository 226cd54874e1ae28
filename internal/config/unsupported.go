package config

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/document"
)

// ignored lists, by block, the settings of Nomad's that muster does not honour and
// warns of, under the advice that goes with them. A value that asks for what muster does
// anyway gets no warning: an empty one, and the one after "=", or without "=" false and 0.
// A listed block is not looked into, and "*" stands for any other name.
const ignored = `
> muster calls no one, and needs no licence
: disable_anonymous_signature=true disable_update_check=true reporting
server: license_path
> it is for Windows
eventlog: enabled level
plugin.docker.config: windows_allow_insecure_container_admin
> the drivers are built in: docker, podman, exec and raw_exec
: plugin_dir
client: alloc_mounts_dir common_plugin_dir
client.users: dynamic_user_max dynamic_user_min
plugin: *
plugin.docker: args
plugin.nomad-driver-podman: args
plugin.podman: args
plugin.exec: args
plugin.raw_exec: args
> a node asks no cloud about itself, so give it what jobs need in client.meta
client: fingerprint
client.options: fingerprint.allowlist fingerprint.blacklist fingerprint.denylist fingerprint.whitelist
> the sandbox is always on, so mount a host volume for what a task needs of the host
client.template: disable_file_sandbox
plugin.exec.config: no_pivot_root
> downloads are always confined to the task's folder
client.artifact: disable_artifact_inspection disable_filesystem_isolation filesystem_isolation_extra_paths
> artifacts come over HTTP, git and S3
client.artifact: gcs_timeout hg_timeout
> templates keep trying, and keep their last text meanwhile
client.template.consul_retry: attempts backoff max_backoff
client.template.nomad_retry: attempts backoff max_backoff
client.template.vault_retry: attempts backoff max_backoff
> use client.server_join.retry_join
client.server_join: start_join
> one scheduler on the leader does all the work, and its plans never conflict
server: enabled_schedulers num_schedulers=1
server.plan_rejection_tracker: enabled node_threshold node_window
> there is one log store, which takes snapshots by size
server: raft_logstore raft_protocol=3 raft_snapshot_interval raft_snapshot_threshold raft_trailing_logs
server.raft_boltdb: no_freelist_sync
> there are no CSI plugins
server: csi_plugin_gc_threshold csi_volume_claim_gc_interval csi_volume_claim_gc_threshold
> use prometheus_metrics, statsd_address or datadog_address
telemetry: circonus_api_app circonus_api_token circonus_api_url circonus_broker_id circonus_broker_select_tag
	circonus_check_display_name circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id
	circonus_check_search_tag circonus_check_tags circonus_submission_interval circonus_submission_url
> use prefix_filter to leave metrics out
telemetry: disable_dispatched_job_summary_metrics disable_quota_utilization_metrics=true
> the RPC port takes TLS from all callers or from none
tls: rpc_upgrade_mode
> set the lifetime of tokens on the role in Vault
vault: task_token_ttl
> the UI has a strict policy of its own
ui: content_security_policy
> there is no Envoy to give it to
consul: grpc_address grpc_ca_file share_ssl
>
client: cpu_disable_dmidecode=true gc_parallel_destroys gc_volumes_on_node_gc network_speed no_host_uuid=true
	nomad_service_discovery=true
client.options: * fingerprint.network.disallow_link_local=true
client.reserved: iops
client.template: max_stale
plugin.docker.config: nvidia_runtime
plugin.nomad-driver-podman.config: dns_servers networking recover_stopped
plugin.podman.config: dns_servers networking recover_stopped
plugin.raw_exec.config: no_cgroups
rpc: accept_backlog connection_write_timeout dial_timeout keep_alive_interval max_stream_window_size
	stream_close_timeout stream_open_timeout
server: deploy_query_rate_limit protocol_version start_timeout
server.default_scheduler_config: node_limit_for_feasibility_checks
telemetry: allowed_metadata_keys_in_metrics backwards_compatible_metrics disable_allocation_hook_metrics=true
	disable_rpc_rate_metrics_labels=true disable_tagged_metrics include_alloc_metadata_in_metrics
tls: tls_prefer_server_cipher_suites
vault: connection_retry_interval
`

// protective lists, in the same form, the settings that are refused because an
// agent that ran without them would be more exposed than its operator believes.
const protective = `
> remove it to do without
: sentinel
> remove it, and run "node eligibility -disable" once the node has joined
client: default_ineligible
> name the one socket in socket_path
plugin.nomad-driver-podman.config: socket
plugin.podman.config: socket
> a job's submitter shows no token of Consul's or Vault's, so remove it, and bind roles to the claims of tasks' identities
consul: allow_unauthenticated=true
vault: allow_unauthenticated=true
`

// An unsupported is a setting that muster does not honour.
type unsupported struct {
	verdict  Verdict
	fix      string
	harmless *string // the value that asks for nothing, in place of false and 0
}

func unsupportedIn(ignored, protective string) map[string]unsupported {
	settings := map[string]unsupported{}
	for listing, verdict := range map[string]Verdict{ignored: Ignored, protective: Refused} {
		for section := range strings.SplitSeq(listing, "\n>") {
			fix, names, _ := strings.Cut(section, "\n")
			for prefix, word := range listed(names) {
				setting := unsupported{verdict: verdict, fix: strings.TrimSpace(fix)}
				name, value, ok := strings.Cut(word, "=")
				if ok {
					setting.harmless = &value
				}
				settings[prefix+name] = setting
			}
		}
	}
	return settings
}

// listed yields each word of a listing after the prefix of its block, such as "server.".
func listed(listing string) iter.Seq2[string, string] {
	return func(yield func(prefix, word string) bool) {
		var prefix string
		for word := range strings.FieldsSeq(listing) {
			if path, ok := strings.CutSuffix(word, ":"); ok {
				prefix = strings.TrimPrefix(path+".", ".")
			} else if !yield(prefix, word) {
				return
			}
		}
	}
}

// asksNothing reports whether muster behaves as the entry says even so.
func (u unsupported) asksNothing(e document.Entry) bool {
	if e.Shape == document.Block {
		return len(e.Entries) == 0
	}
	return !slices.ContainsFunc(e.Values, func(value string) bool {
		if u.harmless != nil {
			return value != "" && value != *u.harmless
		}
		on, err := strconv.ParseBool(value)
		return value != "" && (on || err != nil)
	})
}
