package config

// consulIgnored is as ignored, for the settings of Consul's.
const consulIgnored = `
> muster calls no one, and needs no licence
: cloud disable_anonymous_signature=true disable_update_check=true license_path reporting
> send SIGHUP, or run "consul reload"
: auto_reload_config
> there is no gRPC API: the mesh's proxy is built in
: enable_xds_load_balancing xds
addresses: grpc grpc_tls
performance: enable_xds_load_balancing grpc_keepalive_interval grpc_keepalive_timeout
ports: grpc=-1 grpc_tls=-1
tls.grpc: ca_file ca_path cert_file key_file tls_cipher_suites tls_min_version use_auto_cert verify_incoming
> only servers gossip, in one pool for all datacenters
: advertise_reconnect_timeout reconnect_timeout_wan serf_wan
gossip_lan: gossip_interval gossip_nodes probe_interval probe_timeout retransmit_mult suspicion_mult
gossip_wan: gossip_interval gossip_nodes probe_interval probe_timeout retransmit_mult suspicion_mult
> with a key, all gossip is encrypted
: encrypt_verify_incoming=true encrypt_verify_outgoing=true
> the servers of all datacenters reach each other directly, at advertise_addr
: primary_gateways primary_gateways_interval
connect: enable_mesh_gateway_wan_federation
> there is no peering, so join the datacenters with retry_join_wan
peering: enabled
> there is one log store, which takes snapshots by size
: raft_logstore raft_protocol=3 raft_snapshot_interval raft_snapshot_threshold raft_trailing_logs
raft_boltdb: nofreelistsync
> what is cached is kept current by blocking queries
: use_streaming_backend
cache: entry_fetch_max_burst entry_fetch_rate
dns_config: cache_max_age use_cache=true
rpc: enable_streaming
> servers hand out no certificates, so give each client a cert_file and a key_file
auto_config: dns_sans intro_token intro_token_file ip_sans server_addresses
auto_config.authorization: enabled static
auto_encrypt: allow_tls dns_san ip_san
> put the address in tagged_addresses
: advertise_addr_ipv6 advertise_addr_wan_ipv6
> use prometheus_retention_time, statsd_address or dogstatsd_addr
telemetry: circonus_api_app circonus_api_token circonus_api_url circonus_broker_id circonus_broker_select_tag
	circonus_check_display_name circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id
	circonus_check_search_tag circonus_check_tags circonus_submission_interval circonus_submission_url
> requests are not limited by rate
limits: rpc_max_burst
limits.request_limits: read_rate=-1 write_rate=-1
>
: acl_enforce_version_8=true disable_host_node_id=true disable_http_unprintable_char_filter
	disable_kv_key_validation disable_remote_exec=true discovery_max_stale enable_acl_replication enable_agent_tls_for_checks
	enable_central_service_config experiments protocol raft_prevote_disabled reap server_name
	tls_prefer_server_cipher_suites translate_wan_addrs version
acl: disabled_ttl
acl.tokens: managed_service_provider
autopilot: redundancy_zone_tag upgrade_version_tag
connect: enable_serverless_plugin
dns_config: disable_compression prefer_namespace
http_config: use_cache=true
limits: rpc_client_timeout
locality: region zone
performance: leave_drain_time rpc_hold_timeout
ports: expose_max_port expose_min_port proxy_max_port proxy_min_port
telemetry: disable_compat_1.9=true disable_per_tenancy_usage_metrics enable_host_metrics retry_failed_connection
> the UI is muster's own, at /ui
: ui_content_path ui_dir
ui_config: content_path dashboard_url_templates dir hcp_enabled metrics_provider metrics_provider_files
	metrics_provider_options_json metrics_proxy
`

// consulProtective is as protective, for the settings of Consul's.
const consulProtective = `
> remove it to do without
: disable_keyring_file server_rejoin_age_max
acl: msp_disable_bootstrap
> give each client a cert_file and a key_file, which "consul tls cert create -client" makes, and remove it
auto_config: enabled
auto_encrypt: tls
> run a cluster for each
: partition=default segment segments
> limit the gossip ports with a firewall, and remove it
: serf_lan_allowed_cidrs serf_wan_allowed_cidrs
> limit callers with limits.http_max_conns_per_client or a proxy, and remove it
limits: rpc_rate=-1
limits.request_limits: mode=disabled
`
