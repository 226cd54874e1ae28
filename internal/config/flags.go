package config

import (
	"cmp"
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/document"
)

// A Load returns a configuration: the defaults, then the files, then the flags.
// Its error lists every fault, one a line.
type Load func() (agent *Agent, warnings []string, err error)

// Flags defines the flags of a program's `agent`; call the result once they are parsed.
// A flag that muster does not honour has no usage text.
func Flags(fs *flag.FlagSet, program string) Load {
	return defineFlags(fs, program).load
}

func defineFlags(fs *flag.FlagSet, program string) *flags {
	f := &flags{set: fs, dialect: NomadDialect, program: program}
	fs.Func("config", "read this `path`, a file or a folder of .hcl and .json files; repeatable", f.addPath)
	fs.BoolVar(&f.dev, "dev", false, "run a server and a client with raw_exec, on temporary state")
	f.text("bind", "bind_addr", "listen on this `address` (default 127.0.0.1)")
	f.toggle("insecure", "insecure", "allow an address other than loopback without TLS")
	f.toggle("auto-tls", "tls.auto", "on a cluster's first server, make a CA and a gossip key for the others to join by")
	f.toggle("acl-enabled", "acl.enabled", "ask each request for an ACL token")
	f.text("acl-replication-token", "acl.replication_token", "copy from the authoritative region with this management `token`")
	f.text("client-intro-token", "client.intro_token", "register the node with this `token` from \"node intro create\"")
	f.text("join-token", "tls.join_token", "join a cluster with this `token` from \"join-token create\"")
	f.text("data-dir", "data_dir", "keep state in this `folder`")
	f.text("dc", "datacenter", "the `name` of the datacenter (default dc1)")
	f.text("region", "region", "the `name` of the region (default global)")
	f.text("node", "name", "the `name` of this agent (default the host name)")
	f.text("log-level", "log_level", "log from this `level`: TRACE, DEBUG, INFO, WARN, ERROR or OFF (default INFO)")
	f.toggle("log-json", "log_json", "log as JSON")
	f.toggle("log-include-location", "log_include_location", "log each record's source file and line")
	f.toggle("server", "server.enabled", "keep the cluster's state and schedule")
	f.text("bootstrap-expect", "server.bootstrap_expect", "the `number` of servers that form the cluster")
	f.text("join", "server.start_join", "join the server at this gossip `address`, or fail to start; repeatable")
	f.text("retry-join", "server.retry_join", "keep trying to join the server at this gossip `address`; repeatable")
	f.text("retry-interval", "server.retry_interval", "the `time` between tries (default 5s)")
	f.text("retry-max", "server.retry_max", "stop the agent after this `number` of retries (default never)")
	f.toggle("rejoin", "server.rejoin_after_leave", "look for the old cluster even after leaving it")
	f.text("encrypt", "server.encrypt", "encrypt gossip with this `key`")
	f.toggle("client", "client.enabled", "run tasks")
	f.text("state-dir", "client.state_dir", "keep the client's records in this `folder`")
	f.text("alloc-dir", "client.alloc_dir", "keep allocations in this `folder`")
	f.text("host-volumes-dir", "client.host_volumes_dir", "make dynamic host volumes in this `folder`")
	f.text("host-volume-plugin-dir", "client.host_volume_plugin_dir", "look for host volume plugins in this `folder`")
	f.text("node-class", "client.node_class", "the `name` of the node's class")
	f.text("node-pool", "client.node_pool", "the `name` of the node's pool")
	f.text("network-interface", "client.network_interface", "give tasks the address of this `interface`")
	f.text("preferred-address-family", "client.preferred_address_family", "give tasks an address of this `family` first: ipv4 or ipv6")
	fs.Func("servers", "the servers' RPC `addresses`, separated by commas", func(text string) error {
		f.entries = append(f.entries, document.Entry{Name: "client.servers", At: "-servers", Shape: document.List, Values: splitCommas(text)})
		return nil
	})
	fs.Func("meta", "label the node with `key=value`; repeatable", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("write it as key=value")
		}
		f.addPair("meta", "client.meta", key, value)
		return nil
	})
	f.defineVault()
	f.defineConsulAgent()
	f.defineUnsupported()
	return f
}

// Dev is the configuration of `agent -dev`.
func Dev() *Agent {
	l := newLoader()
	l.agent.DevMode = true
	l.discoverUnasked()
	l.resolve() // only settings can be at fault, and there are none
	return l.agent
}

// flags turns each flag into an entry for the setting that it stands for, so
// that a flag and a file are checked and merged by the same rules.
type flags struct {
	set       *flag.FlagSet
	dialect   Dialect
	dev       bool
	program   string
	paths     []string
	fragments []string // texts that are read as files, after those
	entries   []document.Entry
	noEffect  []string // flags that stand for no setting
}

func (f *flags) text(name, path, usage string)   { f.set.Func(name, usage, f.record(name, path)) }
func (f *flags) toggle(name, path, usage string) { f.set.BoolFunc(name, usage, f.record(name, path)) }

func (f *flags) record(name, path string) func(string) error {
	return func(value string) error {
		f.entries = append(f.entries, document.Entry{Name: path, At: "-" + name, Values: []string{value}})
		return nil
	}
}

func (f *flags) addPath(path string) error {
	f.paths = append(f.paths, path)
	return nil
}

// addPair records one key of a setting that is a map.
func (f *flags) addPair(name, path, key, value string) {
	pair := document.Entry{Name: key, Values: []string{value}}
	f.entries = append(f.entries, document.Entry{Name: path, At: "-" + name, Shape: document.Block, Entries: []document.Entry{pair}})
}

// The flags of settings that muster does not honour, by block. A flag is named
// like its setting unless the setting follows "=".
const (
	unsupportedToggles = `
		: eventlog=eventlog.enabled
		consul: consul-allow-unauthenticated
		vault: vault-allow-unauthenticated`
	unsupportedTexts = `
		: eventlog-level=eventlog.level plugin-dir
		client: network-speed
		server: raft-protocol`
)

func (f *flags) defineListed(toggles, texts string) {
	for listing, define := range map[string]func(name, path, usage string){toggles: f.toggle, texts: f.text} {
		for prefix, word := range listed(listing) {
			name, setting, renamed := strings.Cut(word, "=")
			if !renamed {
				setting = strings.ReplaceAll(strings.TrimPrefix(name, strings.ReplaceAll(prefix, ".", "-")), "-", "_")
			}
			define(name, prefix+setting, "")
		}
	}
}

func (f *flags) defineUnsupported() {
	f.defineListed(unsupportedToggles, unsupportedTexts)
	for _, name := range []string{"dev-connect", "dev-consul", "dev-vault"} {
		f.set.BoolFunc(name, "", func(value string) error {
			on, err := strconv.ParseBool(value)
			if on {
				f.dev, f.noEffect = true, append(f.noEffect, "-"+name+" does no more than -dev")
			}
			return err
		})
	}
}

func (f *flags) load() (*Agent, []string, error) { return rereading(f.read) }

func (f *flags) read() *loader {
	l := f.dialect.newLoader()
	l.agent.DevMode, l.agent.Program = f.dev, cmp.Or(f.program, l.agent.Program)
	for _, path := range f.paths {
		l.readPath(path)
	}
	for _, text := range f.fragments {
		entries, err := document.Parse("-hcl", []byte(text))
		if err != nil {
			l.fail("", "%v", err)
		}
		l.merge("", entries)
	}
	l.merge("", f.entries)
	for _, text := range f.noEffect {
		l.warn("", "%s", text)
	}
	if f.dialect == ConsulDialect {
		l.resolveConsul()
		return l
	}
	if f.dev && f.program != "nomad" { // Nomad would leave those ports to Consul
		l.discoverUnasked()
	}
	l.resolve()
	return l
}

// WithoutSecrets returns a command line with the values of its secret flags hidden. The text of -hcl may set any secret.
func WithoutSecrets(args []string) []string {
	secret := strings.Fields("acl-replication-token client-intro-token consul-auth consul-token encrypt hcl join-token vault-token")
	args = slices.Clone(args)
	for i, arg := range args {
		switch flag, _, joined := strings.Cut(arg, "="); {
		case !slices.Contains(secret, strings.TrimLeft(flag, "-")):
		case joined:
			args[i] = flag + "=<secret>"
		case i+1 < len(args):
			args[i+1] = "<secret>"
		}
	}
	return args
}
