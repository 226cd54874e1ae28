package config

import (
	"regexp"
	"slices"
	"time"
)

// DNS shapes the answers of the DNS listener.
type DNS struct {
	// Answers without asking the leader.
	AllowStale bool `setting:"allow_stale,zero"`
	// For how long it does so after it last heard of one.
	MaxStale time.Duration `setting:"max_stale"`

	// The TTL of a node's records.
	NodeTTL time.Duration `setting:"node_ttl,zero,reload"`
	// The TTL of each service's records; a name may end in `*`.
	ServiceTTL map[string]string `setting:"service_ttl,reload"`
	SOA        SOA               `setting:"soa"`

	// Leaves out instances that have a warning.
	OnlyPassing bool `setting:"only_passing,zero,reload"`
	// The most addresses in an answer; 0 is no limit.
	ARecordLimit int `setting:"a_record_limit,zero,reload"`
	// The most records in an answer of 512 bytes.
	UDPAnswerLimit int `setting:"udp_answer_limit,reload"`
	// Tells the client when that limit has left some out.
	EnableTruncate bool `setting:"enable_truncate,zero,reload"`
	// Adds a node's metadata as TXT records.
	EnableAdditionalNodeMetaTXT bool `setting:"enable_additional_node_meta_txt,zero,reload"`

	// The order in which recursors are tried: "sequential" or "random".
	RecursorStrategy string `setting:"recursor_strategy,reload"`
	// How long each has to answer.
	RecursorTimeout time.Duration `setting:"recursor_timeout,reload"`
}

// SOA holds the zone's timers, in seconds. MinTTL is how long a resolver remembers that a name is absent.
type SOA struct {
	// The zone's refresh time, in seconds.
	Refresh int `setting:"refresh,reload"`
	// The zone's retry time, in seconds.
	Retry int `setting:"retry,reload"`
	// The zone's expiry, in seconds.
	Expire int `setting:"expire,reload"`
	// For how many seconds a resolver remembers that a name is absent.
	MinTTL int `setting:"min_ttl,zero,reload"`
}

// DefaultDNS has Consul's defaults.
func DefaultDNS() DNS {
	return DNS{
		AllowStale: true, MaxStale: 87600 * time.Hour, SOA: SOA{Refresh: 3600, Retry: 600, Expire: 86400},
		UDPAnswerLimit: 3, EnableAdditionalNodeMetaTXT: true, RecursorStrategy: "sequential", RecursorTimeout: 2 * time.Second,
	}
}

func (l *loader) resolveDNS() {
	d := &l.agent.Discovery
	for path, domain := range map[string]string{"discovery.domain": d.Domain, "discovery.alt_domain": d.AltDomain} {
		if l.settings[path].at != "" && !regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]{1,63}\.?$`).MatchString(domain) {
			l.refuse(path, `must be a domain name such as "consul.", not %q`, domain)
		}
	}
	for name, text := range d.DNS.ServiceTTL {
		if ttl, err := time.ParseDuration(text); err != nil || ttl < 0 {
			l.refuse("discovery.dns_config.service_ttl", `must give %q a duration such as "30s", not %q`, name, text)
		}
	}
	if strategy := d.DNS.RecursorStrategy; strategy != "sequential" && strategy != "random" {
		l.refuse("discovery.dns_config.recursor_strategy", `must be "sequential" or "random", not %q`, strategy)
	}
	var recursors []string // in the order given
	for _, text := range d.Recursors {
		address, err := CompleteAddress(l.expand("discovery.recursors", text), 53)
		if err != nil {
			l.refuse("discovery.recursors", "has %q, which %v", text, err)
		}
		if !slices.Contains(recursors, address) {
			recursors = append(recursors, address)
		}
	}
	d.Recursors = recursors
}
