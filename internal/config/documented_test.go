package config_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
)

// The names in the manuals of Nomad up to 1.11, by block. One with a ! is a protection.
const nomadNames = `
: bind_addr! data_dir datacenter disable_anonymous_signature disable_update_check enable_debug enable_syslog
	http_api_response_headers! leave_on_interrupt leave_on_terminate log_file log_include_location log_json log_level
	log_rotate_bytes log_rotate_duration log_rotate_max_files name plugin_dir region reporting sentinel! syslog_facility keyring!
acl: enabled! policy_ttl! replication_token role_ttl! token_max_expiration_ttl! token_min_expiration_ttl token_ttl!
addresses: http! rpc! serf!
advertise: http rpc serf
audit: enabled! filter sink
autopilot: cleanup_dead_servers disable_upgrade_migration enable_custom_upgrades enable_redundancy_zones last_contact_threshold
	max_trailing_logs min_quorum! server_stabilization_time
client: alloc_dir alloc_mounts_dir bind_wildcard_default_host_network! bridge_network_hairpin_mode bridge_network_name
	bridge_network_subnet bridge_network_subnet_ipv6 cgroup_parent chroot_env! cni_config_dir cni_path common_plugin_dir
	cpu_disable_dmidecode cpu_total_compute disable_remote_exec! disk_free_mb disk_total_mb enabled fingerprint
	gc_disk_usage_threshold gc_inode_usage_threshold gc_interval gc_max_allocs gc_parallel_destroys gc_volumes_on_node_gc
	host_network host_volume host_volume_plugin_dir host_volumes_dir max_dynamic_port max_kill_timeout! memory_total_mb meta
	min_dynamic_port network_interface network_speed no_host_uuid node_class node_max_allocs! node_pool
	preferred_address_family reservable_cores servers state_dir
client.artifact: decompression_file_count_limit! decompression_size_limit! disable_artifact_inspection
	disable_filesystem_isolation filesystem_isolation_extra_paths gcs_timeout git_timeout! hg_timeout http_max_size!
	http_read_timeout! s3_timeout! set_environment_variables
client.drain_on_shutdown: deadline force ignore_system_jobs
client.options: driver.allowlist! driver.blacklist! driver.denylist! driver.whitelist! driver.raw_exec.enable env.blacklist!
	env.denylist! user.blacklist! user.checked_drivers! user.denylist! fingerprint.allowlist fingerprint.denylist
	fingerprint.network.disallow_link_local docker.auth.config docker.auth.helper docker.caps.allowlist! docker.cleanup.container
	docker.cleanup.image docker.cleanup.image.delay docker.endpoint docker.privileged.enabled docker.tls.ca! docker.tls.cert
	docker.tls.key docker.volumes.enabled docker.volumes.selinuxlabel
client.reserved: cores! cpu! disk! memory! reserved_ports!
client.server_join: retry_interval retry_join retry_max start_join
client.template: block_query_wait disable_file_sandbox function_blacklist! function_denylist! max_stale use_client_consul_token
	wait.max wait.min wait_bounds.max! wait_bounds.min! consul_retry.attempts consul_retry.backoff consul_retry.max_backoff
	nomad_retry.attempts nomad_retry.backoff nomad_retry.max_backoff vault_retry.attempts vault_retry.backoff vault_retry.max_backoff
client.users: dynamic_user_max dynamic_user_min
consul: address allow_unauthenticated! auth auto_advertise ca_file cert_file checks_use_advertise client_auto_join
	client_failures_before_critical client_failures_before_warning client_http_check_name client_service_name grpc_address
	grpc_ca_file key_file name namespace server_auto_join server_failures_before_critical server_failures_before_warning
	server_http_check_name server_rpc_check_name server_serf_check_name server_service_name service_auth_method
	service_identity share_ssl ssl tags task_auth_method task_identity timeout token verify_ssl
eventlog: enabled level
limits: http_max_conns_per_client! https_handshake_timeout! rpc_handshake_timeout! rpc_max_conns_per_client!
plugin.docker.config: allow_caps! allow_privileged allow_runtimes! allowed_modes.ipc! allowed_modes.pid! allowed_modes.userns!
	allowed_modes.uts! auth.config auth.helper disable_log_collection endpoint extra_labels gc.container gc.image gc.image_delay
	gc.dangling_containers.creation_grace gc.dangling_containers.dry_run gc.dangling_containers.enabled gc.dangling_containers.period
	image_pull_timeout infra_image infra_image_pull_timeout logging.config logging.type pids_limit! pull_activity_timeout
	tls.ca! tls.cert tls.key volumes.enabled volumes.selinuxlabel! windows_allow_insecure_container_admin
plugin.exec.config: allow_caps! default_ipc_mode! default_pid_mode! denied_host_gids! denied_host_uids! no_pivot_root
plugin.raw_exec.config: denied_envvars! denied_host_gids! denied_host_uids! enabled no_cgroups
plugin.nomad-driver-podman.config: client_http_timeout disable_log_collection dns_servers extra_labels gc.container
	recover_stopped socket! socket_path volumes.enabled! volumes.selinuxlabel!
ports: http rpc serf
rpc: accept_backlog connection_write_timeout dial_timeout keep_alive_interval stream_close_timeout stream_open_timeout
server: acl_token_gc_threshold authoritative_region batch_eval_gc_threshold bootstrap_expect csi_plugin_gc_threshold
	csi_volume_claim_gc_interval csi_volume_claim_gc_threshold data_dir deployment_gc_threshold enable_event_broker enabled
	enabled_schedulers encrypt! eval_gc_threshold event_buffer_size failover_heartbeat_ttl heartbeat_grace job_default_priority
	job_gc_interval job_gc_threshold job_max_count! job_max_priority! job_max_source_size! job_tracked_versions license_path
	max_heartbeats_per_second min_heartbeat_ttl node_gc_threshold non_voting_server num_schedulers oidc_issuer protocol_version
	raft_boltdb.no_freelist_sync raft_multiplier raft_protocol raft_snapshot_interval raft_snapshot_threshold raft_trailing_logs
	redundancy_zone rejoin_after_leave retry_interval retry_join retry_max root_key_gc_interval root_key_gc_threshold
	root_key_rotation_threshold! start_join start_timeout upgrade_version
server.client_introduction: default_identity_ttl enforcement! max_identity_ttl!
server.default_scheduler_config: memory_oversubscription_enabled pause_eval_broker reject_job_registration! scheduler_algorithm
	preemption_config.batch_scheduler_enabled preemption_config.service_scheduler_enabled
	preemption_config.sysbatch_scheduler_enabled preemption_config.system_scheduler_enabled
server.plan_rejection_tracker: enabled node_threshold node_window
server.search: fuzzy_enabled limit_query! limit_results! min_term_length!
server.server_join: retry_interval retry_join retry_max start_join
telemetry: allowed_metadata_keys_in_metrics backwards_compatible_metrics collection_interval datadog_address datadog_tags
	disable_allocation_hook_metrics disable_dispatched_job_summary_metrics disable_hostname disable_quota_utilization_metrics
	disable_tagged_metrics filter_default in_memory_collection_interval in_memory_retention_period
	include_alloc_metadata_in_metrics prefix_filter prometheus_metrics publish_allocation_metrics publish_node_metrics
	statsd_address statsite_address use_node_name ` + circonusNames + `
tls: ca_file! cert_file! http! key_file! rpc! rpc_upgrade_mode tls_cipher_suites! tls_min_version!
	tls_prefer_server_cipher_suites verify_https_client! verify_server_hostname!
ui: consul.ui_url content_security_policy enabled label.background_color label.text label.text_color show_cli_hints vault.ui_url
vault: address allow_unauthenticated! ca_file! ca_path! cert_file create_from_role enabled jwt_auth_backend_path key_file name
	namespace task_token_ttl tls_server_name! tls_skip_verify token default_identity.aud! default_identity.env
	default_identity.extra_claims default_identity.file default_identity.ttl!
`

const circonusNames = `circonus_api_app circonus_api_token circonus_api_url circonus_broker_id circonus_broker_select_tag
	circonus_check_display_name circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id
	circonus_check_search_tag circonus_check_tags circonus_submission_interval circonus_submission_url`

const (
	consulTLSNames    = "ca_file! ca_path! cert_file! key_file! tls_cipher_suites! tls_min_version! verify_incoming! verify_outgoing!"
	consulGossipNames = "gossip_interval gossip_nodes probe_interval probe_timeout retransmit_mult suspicion_mult"
)

// The same for Consul from 1.7 to 1.22.
const consulNames = `
: acl_agent_master_token acl_agent_token acl_datacenter! acl_default_policy! acl_down_policy! acl_enable_key_list_policy!
	acl_enforce_version_8 acl_master_token acl_replication_token acl_token acl_ttl! advertise_addr advertise_addr_ipv4
	advertise_addr_ipv6 advertise_addr_wan advertise_addr_wan_ipv4 advertise_addr_wan_ipv6 advertise_reconnect_timeout alt_domain
	auto_reload_config bind_addr! bootstrap bootstrap_expect check check_output_max_size! check_update_interval checks
	client_addr! cloud data_dir datacenter default_intention_policy! default_query_time disable_anonymous_signature
	disable_coordinates disable_host_node_id disable_http_unprintable_char_filter disable_keyring_file! disable_kv_key_validation
	disable_remote_exec disable_update_check discard_check_output! discovery_max_stale domain enable_acl_replication
	enable_agent_tls_for_checks enable_central_service_config enable_debug enable_local_script_checks enable_script_checks
	enable_syslog enable_xds_load_balancing encrypt! encrypt_verify_incoming encrypt_verify_outgoing experiments
	leave_on_terminate license_path log_file log_json log_level log_rotate_bytes log_rotate_duration log_rotate_max_files
	max_query_time! node_id node_meta node_name non_voting_server partition! pid_file primary_datacenter primary_gateways
	primary_gateways_interval protocol raft_logstore raft_protocol raft_snapshot_interval raft_snapshot_threshold
	raft_trailing_logs read_replica reap reconnect_timeout reconnect_timeout_wan recursors rejoin_after_leave reporting
	retry_interval retry_interval_wan retry_join retry_join_wan retry_max retry_max_wan segment! segments! serf_lan!
	serf_lan_allowed_cidrs! serf_wan serf_wan_allowed_cidrs! server server_name server_rejoin_age_max! service services
	session_ttl_min! skip_leave_on_interrupt start_join start_join_wan syslog_facility tagged_addresses
	tls_prefer_server_cipher_suites translate_wan_addrs ui ui_dir use_streaming_backend verify_incoming_https!
	verify_incoming_rpc! verify_server_hostname! watches xds ` + consulTLSNames + `
acl: default_policy! down_policy! enable_key_list_policy! enable_token_persistence enable_token_replication enabled! policy_ttl!
	role_ttl! token_ttl!
acl.tokens: agent agent_master agent_recovery config_file_service_registration default dns initial_management
	managed_service_provider master replication
addresses: dns! grpc grpc_tls http! https!
audit: enabled! sink!
auto_config: authorization.enabled authorization.static dns_sans enabled! intro_token intro_token_file ip_sans server_addresses
auto_encrypt: allow_tls dns_san ip_san tls!
autopilot: cleanup_dead_servers disable_upgrade_migration last_contact_threshold max_trailing_logs min_quorum!
	redundancy_zone_tag server_stabilization_time upgrade_version_tag
cache: entry_fetch_max_burst entry_fetch_rate
config_entries: bootstrap!
connect: ca_config! ca_provider! enable_mesh_gateway_wan_federation enabled
dns_config: a_record_limit allow_stale cache_max_age disable_compression enable_additional_node_meta_txt enable_truncate
	max_stale node_ttl only_passing prefer_namespace recursor_strategy recursor_timeout service_ttl soa.expire soa.min_ttl
	soa.refresh soa.retry udp_answer_limit use_cache
gossip_lan: ` + consulGossipNames + `
gossip_wan: ` + consulGossipNames + `
http_config: allow_write_http_from! block_endpoints! idle_timeout! max_header_bytes! read_header_timeout! read_timeout!
	response_headers! use_cache write_timeout!
limits: http_max_conns_per_client! https_handshake_timeout! kv_max_value_size! request_limits.mode! request_limits.read_rate
	request_limits.write_rate rpc_client_timeout rpc_handshake_timeout! rpc_max_burst rpc_max_conns_per_client! rpc_rate!
	txn_max_req_len!
locality: region zone
peering: enabled
performance: enable_xds_load_balancing grpc_keepalive_interval grpc_keepalive_timeout leave_drain_time raft_multiplier rpc_hold_timeout
ports: dns expose_max_port expose_min_port grpc grpc_tls http https serf_lan serf_wan server sidecar_max_port sidecar_min_port
raft_boltdb: nofreelistsync
rpc: enable_streaming
telemetry: disable_compat_1.9 disable_hostname disable_per_tenancy_usage_metrics dogstatsd_addr dogstatsd_tags enable_host_metrics
	filter_default metrics_prefix prefix_filter prometheus_retention_time statsd_address statsite_address ` + circonusNames + `
tls.defaults: verify_server_hostname! ` + consulTLSNames + `
tls.grpc: ca_file ca_path cert_file key_file tls_cipher_suites tls_min_version use_auto_cert verify_incoming
tls.https: ` + consulTLSNames + `
tls.internal_rpc: verify_server_hostname! ` + consulTLSNames + `
ui_config: content_path dashboard_url_templates dir enabled metrics_provider metrics_provider_files
	metrics_provider_options_json metrics_proxy
unix_sockets: group! mode! user!
`

func TestEveryDocumentedSettingIsKnown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.hcl")
	for dialect, listing := range map[config.Dialect]string{config.NomadDialect: nomadNames, config.ConsulDialect: consulNames} {
		// The value asks for something, and suits few settings: a complaint about it shows that the name is known.
		var prefix string
		about := func(name string) []config.Finding {
			text := fmt.Sprintf(`%q = "x"`, strings.TrimPrefix(name, prefix))
			if prefix != "" {
				text = fmt.Sprintf("%q { %s }", strings.TrimSuffix(prefix, "."), text)
			}
			require.NoError(t, os.WriteFile(path, []byte("bind_addr = \"127.0.0.1\"\n"+text), 0o600))
			_, findings := config.Check(dialect, path)
			return slices.DeleteFunc(findings, func(f config.Finding) bool { return f.Setting != name })
		}
		for word := range strings.FieldsSeq(listing) {
			if block, ok := strings.CutSuffix(word, ":"); ok {
				prefix = strings.TrimPrefix(block+".", ".")
				continue
			}
			name, protects := strings.CutSuffix(prefix+word, "!")
			findings := about(name)
			assert.LessOrEqual(t, len(findings), 1, "%s: %v", dialect, findings)
			for _, f := range findings {
				assert.NotContains(t, f.Problem, "unknown setting", dialect)
				assert.False(t, protects && f.Verdict == config.Ignored, "%s: a protection is only warned of: %v", dialect, f)
			}
			if findings = about(name + "q"); assert.Len(t, findings, 1, "%s: %sq", dialect, name) {
				assert.Equal(t, config.Invalid, findings[0].Verdict, "%s: %v", dialect, findings)
				assert.Contains(t, findings[0].Fix, "did you mean", "%s: %v", dialect, findings)
			}
		}
	}
}

const nomadFlags = `acl-enabled acl-replication-token alloc-dir bind bootstrap-expect client client-intro-token config consul-address
	consul-auth consul-auto-advertise consul-ca-file consul-cert-file consul-checks-use-advertise consul-client-auto-join
	consul-client-failures-before-critical consul-client-failures-before-warning consul-client-http-check-name
	consul-client-service-name consul-key-file consul-server-auto-join consul-server-failures-before-critical
	consul-server-failures-before-warning consul-server-http-check-name consul-server-rpc-check-name consul-server-serf-check-name
	consul-server-service-name consul-ssl consul-token consul-verify-ssl data-dir dc dev dev-connect dev-consul dev-vault encrypt
	eventlog eventlog-level host-volume-plugin-dir host-volumes-dir join log-include-location log-json log-level meta
	network-interface network-speed node node-class node-pool plugin-dir preferred-address-family raft-protocol region rejoin
	retry-interval retry-join retry-max server servers state-dir vault-address vault-allow-unauthenticated vault-ca-file
	vault-ca-path vault-cert-file vault-create-from-role vault-enabled vault-key-file vault-namespace vault-tls-server-name
	vault-tls-skip-verify vault-token`

const consulFlags = `advertise advertise-wan allow-write-http-from alt-domain auto-reload-config bind bootstrap bootstrap-expect
	check_output_max_size client config-dir config-file config-format data-dir datacenter dc default-query-time dev
	disable-host-node-id disable-keyring-file dns-port domain enable-local-script-checks enable-script-checks encrypt grpc-port
	grpc-tls-port hcl http-port https-port join join-wan log-file log-json log-level log-rotate-bytes log-rotate-duration
	log-rotate-max-files max-query-time node node-id node-meta non-voting-server pid-file primary-gateway protocol raft-protocol
	read-replica recursor rejoin retry-interval retry-interval-wan retry-join retry-join-wan retry-max retry-max-wan segment
	serf-lan-allowed-cidrs serf-lan-bind serf-lan-port serf-wan-allowed-cidrs serf-wan-bind serf-wan-port server server-port syslog
	ui ui-content-path ui-dir`

func TestEveryDocumentedFlagIsKnown(t *testing.T) {
	for program, names := range map[string]string{"nomad": nomadFlags, "consul": consulFlags} {
		for name := range strings.FieldsSeq(names) {
			flags := flag.NewFlagSet("agent", flag.ContinueOnError)
			var load config.Load
			if program == "consul" {
				load = config.ConsulFlags(flags)
			} else {
				load = config.Flags(flags, program)
			}
			require.NotNil(t, flags.Lookup(name), "%s -%s", program, name)
			_ = flags.Set(name, "1") // which need not suit it
			_, _, err := load()
			assert.NotContains(t, fmt.Sprint(err), "unknown setting", "%s -%s", program, name)
		}
	}
}
