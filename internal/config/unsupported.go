package config

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/document"
)

// ignored lists, by block, the settings of Nomad's that muster does not honour
// and warns of. A value that asks for what muster does anyway gets no warning:
// an empty one, and the one after "=", or without "=" false and 0. A listed block
// is not looked into, and "*" stands for any other name.
const ignored = `
: disable_anonymous_signature=true disable_update_check=true enable_syslog syslog_facility eventlog
	log_file log_include_location log_rotate_bytes log_rotate_duration
	log_rotate_max_files plugin_dir reporting sentinel
acl: policy_ttl role_ttl token_ttl
client: alloc_mounts_dir
	common_plugin_dir cpu_disable_dmidecode=true drain_on_shutdown fingerprint
	gc_parallel_destroys gc_volumes_on_node_gc network_speed
	no_host_uuid=true nomad_service_discovery preferred_address_family users
client.artifact: disable_artifact_inspection disable_filesystem_isolation filesystem_isolation_extra_paths gcs_timeout
	hg_timeout
client.options: *
client.template: consul_retry disable_file_sandbox max_stale nomad_retry vault_retry
client.server_join: retry_interval retry_max start_join
consul: allow_unauthenticated grpc_address grpc_ca_file share_ssl
limits: https_handshake_timeout= rpc_handshake_timeout= rpc_max_conns_per_client
plugin: *
plugin.docker: args
plugin.docker.config: nvidia_runtime windows_allow_insecure_container_admin
plugin.nomad-driver-podman: args
plugin.nomad-driver-podman.config: dns_servers networking recover_stopped socket
plugin.podman: args
plugin.podman.config: dns_servers networking recover_stopped socket
plugin.exec: args
plugin.exec.config: no_pivot_root
plugin.raw_exec: args
plugin.raw_exec.config: no_cgroups
rpc: accept_backlog connection_write_timeout dial_timeout keep_alive_interval max_stream_window_size
	stream_close_timeout stream_open_timeout
server: csi_plugin_gc_threshold
	csi_volume_claim_gc_interval csi_volume_claim_gc_threshold deploy_query_rate_limit
	enabled_schedulers job_default_priority=50 job_max_count= job_max_priority=100 license_path
	num_schedulers=1 plan_rejection_tracker raft_boltdb
	raft_logstore raft_protocol=3 raft_snapshot_interval raft_snapshot_threshold raft_trailing_logs
	start_timeout
telemetry: allowed_metadata_keys_in_metrics backwards_compatible_metrics circonus_api_app circonus_api_token
	circonus_api_url circonus_broker_id circonus_broker_select_tag circonus_check_display_name
	circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id circonus_check_search_tag
	circonus_check_tags circonus_submission_interval circonus_submission_url datadog_address datadog_tags
	disable_allocation_hook_metrics=true disable_dispatched_job_summary_metrics disable_quota_utilization_metrics=true
	disable_rpc_rate_metrics_labels=true disable_tagged_metrics include_alloc_metadata_in_metrics
tls: rpc_upgrade_mode tls_prefer_server_cipher_suites
ui: content_security_policy
vault: allow_unauthenticated task_token_ttl
`

// protective lists, in the same form, the settings that are refused because an
// agent that ran without them would be more exposed than its operator believes.
const protective = `
client.options: driver.allowlist driver.blacklist driver.denylist driver.whitelist
plugin.exec.config: denied_host_gids= denied_host_uids=
plugin.raw_exec.config: denied_envvars denied_host_gids= denied_host_uids=
`

// An unsupported is a setting of Nomad's that muster does not honour.
type unsupported struct {
	refusal  string  // empty if it is only warned of
	harmless *string // the value that asks for nothing, in place of false and 0
}

func unsupportedIn(ignored, protective string) map[string]unsupported {
	settings := map[string]unsupported{}
	for listing, refusal := range map[string]string{
		ignored:    "",
		protective: "remove the setting to do without it",
	} {
		for prefix, word := range listed(listing) {
			setting := unsupported{refusal: refusal}
			name, value, ok := strings.Cut(word, "=")
			if ok {
				setting.harmless = &value
			}
			settings[prefix+name] = setting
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
