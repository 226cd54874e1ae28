package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/capture"
	"github.com/muster/muster/internal/cli/command"
)

// A debugCall plans a capture. It asks only for lists and summaries, since a whole job or allocation may hold secrets.
type debugCall struct {
	*remoteCall
	plan                  capture.Plan
	state, profiles       capture.Series
	level, topics         string
	servers, nodes, class string
	maxNodes              int
	eventIndex            uint64
	profileFor            time.Duration
	stale                 bool
}

func operatorDebug(c *remoteCall) func() error {
	d := debugCall{remoteCall: c, state: capture.Series{Folder: "interval"}, profiles: capture.Series{Folder: "profiles"}}
	f := c.Flags
	f.DurationVar(&d.plan.Duration, "duration", 5*time.Minute, "Record for this `duration`, by default 5m.")
	f.DurationVar(&d.state.Interval, "interval", 30*time.Second, "List the cluster's state after each `duration`, by default 30s.")
	f.DurationVar(&d.profiles.Interval, "pprof-interval", 30*time.Second, "Take profiles after each `duration`, by default 30s.")
	f.DurationVar(&d.profileFor, "pprof-duration", time.Second, "Profile the processor for this `duration`, by default 1s.")
	f.StringVar(&d.level, "log-level", "TRACE", "Record logs from this `level`, by default TRACE.")
	f.StringVar(&d.servers, "server-id", "all", "The `servers` to follow, between commas: names, leader, or the default, all.")
	f.StringVar(&d.nodes, "node-id", "all", "The `nodes` to follow, between commas: IDs, prefixes, or the default, all.")
	f.StringVar(&d.class, "node-class", "", "Follow only nodes of this `class`.")
	f.IntVar(&d.maxNodes, "max-nodes", 10, "Follow at most this `number` of nodes, by default 10; 0 is any.")
	f.StringVar(&d.topics, "event-topic", "none", "Record events of these `topics`, without their payloads: all, or TOPIC[:KEY] between commas.")
	f.Uint64Var(&d.eventIndex, "event-index", 0, "Start the events at this `index`.")
	f.BoolVar(&d.stale, "stale", false, "Let any server answer, even with no leader.")
	parent := f.String("output", "", "Leave the files unpacked, below this `folder`.")
	f.Bool("verbose", false, "") // failures are always listed
	f.Ignore("log-include-location", "muster's log does not name source files")
	for _, name := range []string{"log-file-export", "log-lookback"} {
		f.Refuse(name, "an agent keeps no past log to send")
	}
	for name := range strings.FieldsSeq("http-addr token token-file ca-cert ca-path client-cert client-key") {
		f.Refuse("consul-"+name, `"consul debug" records the Consul face`)
	}
	for name := range strings.FieldsSeq("address token ca-cert ca-path client-cert client-key") {
		f.Refuse("vault-"+name, `it does not ask Vault; use "vault debug"`)
	}
	return func() error {
		d.plan.Folder, d.plan.Archive = filepath.Join(*parent, c.Program+"-debug-"+capture.Stamp()), *parent == ""
		if err := d.addAgents(); err != nil {
			return err
		}
		d.addCluster()
		d.plan.Series = []capture.Series{d.state, d.profiles}
		return d.plan.Run(c.Call)
	}
}

// get is an item that holds the reply to a request. The pairs are its parameters.
func (d *debugCall) get(name, route string, pairs ...string) capture.Item {
	return capture.Item{Name: name, Fetch: func(ctx context.Context, file io.Writer) error {
		query := api.QueryOptions{Namespace: api.AllNamespacesNamespace, AllowStale: d.stale, Params: map[string]string{}}
		for pair := range slices.Chunk(pairs, 2) {
			query.Params[pair[0]] = pair[1]
		}
		body, err := d.api.Raw().Response(route, query.WithContext(ctx))
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(file, body)
		return err
	}}
}

func (d *debugCall) addCluster() {
	add := func(items *[]capture.Item, folder, routes string) {
		for route := range strings.FieldsSeq(routes) {
			*items = append(*items, d.get(folder+strings.ReplaceAll(route, "/", "-")+".json", "/v1/"+route))
		}
	}
	add(&d.plan.Once, "cluster/", "agent/self agent/members regions namespaces node/pools operator/scheduler/configuration operator/autopilot/configuration")
	add(&d.state.Items, "", "jobs deployments evaluations allocations nodes metrics operator/raft/configuration operator/autopilot/health")
	if d.topics != "none" {
		d.plan.Streams = append(d.plan.Streams, capture.Item{Name: "cluster/eventstream.json", Fetch: d.events})
	}
}

// addAgents picks the servers and nodes to follow. A cluster in trouble may not be able to list them.
func (d *debugCall) addAgents() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	members, _, err := d.members(new(api.QueryOptions).WithContext(ctx))
	if command.Unreachable(err) {
		return err
	}
	for _, name := range splitList(d.servers) {
		if name != "all" {
			d.addAgent("server", name)
			continue
		}
		if err != nil {
			d.Warn(fmt.Sprintf("no server is followed, as they cannot be listed: %v", err))
		}
		for _, member := range members {
			if member.Status == "alive" {
				d.addAgent("server", member.Name)
			}
		}
	}
	nodes, _, err := d.api.Nodes().List((&api.QueryOptions{AllowStale: true}).WithContext(ctx))
	if err != nil {
		d.Warn(fmt.Sprintf("no node is followed, as they cannot be listed: %v", err))
		return nil
	}
	return d.addNodes(nodes)
}

func (d *debugCall) addNodes(nodes []*api.NodeListStub) error {
	var chosen []string
	for _, prefix := range splitList(d.nodes) {
		before := len(chosen)
		for _, node := range nodes {
			named := strings.HasPrefix(node.ID, prefix) || prefix == "all" && node.Status == api.NodeStatusReady
			if named && (d.class == "" || d.class == node.NodeClass) {
				chosen = append(chosen, node.ID)
			}
		}
		if len(chosen) == before && prefix != "all" {
			return noMatch{noun: "node", prefix: prefix}
		}
	}
	slices.Sort(chosen)
	if chosen = slices.Compact(chosen); d.maxNodes > 0 && len(chosen) > d.maxNodes {
		d.Warn(fmt.Sprintf("only %d of %d nodes are followed; choose with -node-id, or raise -max-nodes", d.maxNodes, len(chosen)))
		chosen = chosen[:d.maxNodes]
	}
	for _, id := range chosen {
		d.addAgent("node", id)
		d.state.Items = append(d.state.Items, d.get("node/"+id+"/stats.json", "/v1/client/stats", "node_id", id))
	}
	return nil
}

// addAgent follows the log of a server or a node, and takes its profiles.
func (d *debugCall) addAgent(kind, id string) {
	folder, parameter := kind+"/"+url.PathEscape(id)+"/", kind+"_id"
	profile := func(file, name string, pairs ...string) capture.Item {
		return d.get(folder+file, "/v1/agent/pprof/"+name, append(pairs, parameter, id)...)
	}
	d.plan.Streams = append(d.plan.Streams, d.get(folder+"monitor.log", "/v1/agent/monitor", parameter, id, "plain", "true", "log_level", d.level))
	processor := profile("cpu.prof", "profile", "seconds", strconv.Itoa(int(min(d.profileFor, d.plan.Duration).Seconds())))
	// A server may be a node too, and a process takes one such profile at a time.
	processor.Later = kind == "node"
	d.profiles.Items = append(d.profiles.Items, processor, profile("heap.prof", "heap"), profile("goroutine.txt", "goroutine", "debug", "1"))
}

// events leaves out the payloads, which hold whole jobs.
func (d *debugCall) events(ctx context.Context, file io.Writer) error {
	topics := map[api.Topic][]string{}
	for _, each := range splitList(d.topics) {
		topic, key, _ := strings.Cut(each, ":")
		if topic == "all" {
			topic = "*"
		}
		topics[api.Topic(topic)] = append(topics[api.Topic(topic)], cmp.Or(key, "*"))
	}
	stream, err := d.api.EventStream().Stream(ctx, topics, d.eventIndex, inNamespace(api.AllNamespacesNamespace))
	if err != nil {
		return err
	}
	for batch := range stream {
		err = cmp.Or(err, batch.Err)
		for _, event := range batch.Events {
			event.Payload = nil
			err = cmp.Or(err, json.NewEncoder(file).Encode(event))
		}
	}
	return err
}
