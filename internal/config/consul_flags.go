package config

import (
	"errors"
	"flag"
	"strings"
)

// ConsulFlags is Flags for an agent under that name.
func ConsulFlags(fs *flag.FlagSet) Load {
	return defineConsulFlags(fs).load
}

func defineConsulFlags(fs *flag.FlagSet) *flags {
	f := &flags{set: fs, dialect: ConsulDialect}
	fs.Func("config-file", "read this HCL or JSON `file`; repeatable", f.addPath)
	fs.Func("config-dir", "read the .hcl and .json files of this `folder`; repeatable", f.addPath)
	fs.String("config-format", "", "") // a file's content decides
	fs.Func("hcl", "read this `text` as a file, after the others; repeatable", func(text string) error {
		f.fragments = append(f.fragments, text)
		return nil
	})
	fs.BoolVar(&f.dev, "dev", false, "run a server of its own, on temporary state")
	f.toggle("server", "server", "keep the datacenter's state")
	f.toggle("ui", "ui_config.enabled", "serve the web UI at /ui")
	f.toggle("bootstrap", "bootstrap", "form a cluster alone")
	f.text("bootstrap-expect", "bootstrap_expect", "the `number` of servers that form the cluster")
	f.text("data-dir", "data_dir", "keep state in this `folder`")
	f.text("datacenter", "datacenter", "the `name` of the datacenter (default dc1)")
	f.text("node", "node_name", "the `name` of this agent (default the host name)")
	f.text("bind", "bind_addr", "listen for other agents on this `address`")
	f.text("advertise", "advertise_addr", "tell other agents this `address`")
	f.text("client", "client_addr", "serve HTTP and DNS on these `addresses` (default 127.0.0.1)")
	f.toggle("insecure", "insecure", "allow an address other than loopback without TLS and ACLs")
	f.text("http-port", "ports.http", "the `port` for HTTP (default 8500), or -1 for none")
	f.text("https-port", "ports.https", "the `port` for HTTPS (default none)")
	f.text("dns-port", "ports.dns", "the `port` for DNS (default 8600), or -1 for none")
	f.text("join", "start_join", "join the server at this gossip `address`, or fail to start; repeatable")
	f.text("retry-join", "retry_join", "keep trying to join the server at this gossip `address`; repeatable")
	f.text("retry-join-wan", "retry_join_wan", "keep trying to join another datacenter's server at this `address`; repeatable")
	f.text("encrypt", "encrypt", "encrypt the servers' gossip with this `key`")
	f.text("log-level", "log_level", "log from this `level`: TRACE, DEBUG, INFO, WARN or ERROR (default INFO)")
	fs.Func("node-meta", "label the node with `key:value`; repeatable", func(text string) error {
		key, value, _ := strings.Cut(text, ":")
		if key == "" {
			return errors.New("write it as key:value")
		}
		f.addPair("node-meta", "node_meta", key, value)
		return nil
	})
	f.defineListed(otherConsulToggles, otherConsulTexts)
	return f
}

// The flags that help leaves out, in the form of unsupportedToggles.
const (
	otherConsulToggles = `
		: auto-reload-config disable-host-node-id disable-keyring-file enable-local-script-checks enable-script-checks log-json
			non-voting-server read-replica rejoin=rejoin_after_leave syslog=enable_syslog`
	otherConsulTexts = `
		: advertise-wan=advertise_addr_wan allow-write-http-from=http_config.allow_write_http_from alt-domain check_output_max_size
			dc=datacenter default-query-time domain grpc-port=ports.grpc grpc-tls-port=ports.grpc_tls join-wan=start_join_wan log-file
			log-rotate-bytes log-rotate-duration log-rotate-max-files max-query-time node-id pid-file primary-gateway=primary_gateways
			protocol raft-protocol recursor=recursors retry-interval retry-interval-wan retry-max retry-max-wan segment
			serf-lan-allowed-cidrs serf-lan-bind=serf_lan serf-lan-port=ports.serf_lan serf-wan-allowed-cidrs serf-wan-bind=serf_wan
			serf-wan-port=ports.serf_wan server-port=ports.server ui-content-path ui-dir`
)
