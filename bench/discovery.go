//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

// discovery times the interfaces of a catalog with that many services of 20 instances, and 20 keys for each.
func discovery(services int) func(*system) []figure {
	return func(s *system) []figure {
		server := s.catalogOf(s.scaled(services), 20)
		each(20*s.scaled(services), func(i int) { ok(server.put(fmt.Sprintf("/v1/kv/app/%d/%d", i/20, i%20), strings.Repeat("v", 256))) })
		names := strings.NewReplacer()
		figures := server.timeRequests(names, append([]request{
			{"PUT /v1/kv/probe", func(n int) any { return n }},
			{"PUT /v1/txn", func(int) any { return []object{{"KV": object{"Verb": "set", "Key": "probe", "Value": "eA=="}}} }},
			{"PUT /v1/session/create", func(int) any { return object{"Checks": []string{}} }},
			{"PUT /v1/catalog/register", func(n int) any { return object{"Node": "probe", "Address": fmt.Sprint("127.2.0.", n)} }},
			{"PUT /v1/agent/service/register", func(n int) any { return object{"Name": "probe", "Port": n} }},
			{"PUT /v1/event/fire/probe", nil},
		}, gets(`/v1/kv/app/0/0 /v1/kv/app/0/?recurse /v1/kv/app?recurse /v1/kv/app/?keys&separator=/ /v1/session/list
			/v1/catalog/datacenters /v1/catalog/nodes /v1/catalog/services /v1/catalog/service/web0 /v1/catalog/node/node0
			/v1/health/service/web0?passing /v1/health/checks/web0 /v1/health/node/node0 /v1/health/state/any /v1/health/state/critical
			/v1/agent/self /v1/agent/members /v1/agent/services /v1/agent/checks /v1/agent/metrics /v1/status/leader /v1/event/list
			/v1/operator/raft/configuration /v1/snapshot`)...))
		figures = append(figures, s.timeCommands("consul", server.api, names,
			"version, members, catalog services, catalog nodes, kv get app/0/0, kv put probe x, kv export app, operator raft list-peers")...)

		for _, q := range []struct {
			network, name string
			kind          uint16
		}{
			{"udp", "web0.service.consul.", dns.TypeA}, {"udp", "v1.web0.service.consul.", dns.TypeA}, {"udp", "web0.service.consul.", dns.TypeSRV},
			{"tcp", "web0.service.consul.", dns.TypeSRV}, {"udp", "node0.node.consul.", dns.TypeA}, {"udp", "1.0.1.127.in-addr.arpa.", dns.TypePTR},
		} {
			figures = append(figures, typical(fmt.Sprint("DNS ", q.network, " ", dns.TypeToString[q.kind], " ", q.name), func() {
				answer, _, err := (&dns.Client{Net: q.network}).Exchange(new(dns.Msg).SetQuestion(q.name, q.kind), "127.0.0.1:8600")
				if ok(err); len(answer.Answer) == 0 {
					panic("no answer for " + q.name)
				}
			}))
		}
		return figures
	}
}
