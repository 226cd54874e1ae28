package config

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"time"
)

// DNS shapes the answers of the DNS listener.
type DNS struct {
	// AllowStale lets an agent answer without asking the leader, for up to MaxStale after it last heard of one.
	AllowStale bool          `setting:"allow_stale,zero"`
	MaxStale   time.Duration `setting:"max_stale"`

	NodeTTL    time.Duration     `setting:"node_ttl,zero"`
	ServiceTTL map[string]string `setting:"service_ttl"` // a name may end in *
	SOA        SOA               `setting:"soa"`

	OnlyPassing                 bool `setting:"only_passing,zero"`
	ARecordLimit                int  `setting:"a_record_limit,zero"`
	UDPAnswerLimit              int  `setting:"udp_answer_limit"`
	EnableTruncate              bool `setting:"enable_truncate,zero"`
	EnableAdditionalNodeMetaTXT bool `setting:"enable_additional_node_meta_txt,zero"`

	RecursorStrategy string        `setting:"recursor_strategy"`
	RecursorTimeout  time.Duration `setting:"recursor_timeout"`
}

// SOA holds the zone's timers, in seconds. MinTTL is how long a resolver remembers that a name is absent.
type SOA struct {
	Refresh int `setting:"refresh"`
	Retry   int `setting:"retry"`
	Expire  int `setting:"expire"`
	MinTTL  int `setting:"min_ttl,zero"`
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
		host, port, err := splitAddress(l.expand("discovery.recursors", text))
		if err != nil {
			l.refuse("discovery.recursors", "has %q, which %v", text, err)
		}
		if address := net.JoinHostPort(host, cmp.Or(port, "53")); !slices.Contains(recursors, address) {
			recursors = append(recursors, address)
		}
	}
	d.Recursors = recursors
}
