package prepared

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

// maxSize bounds the work of each execution.
const maxSize = 32 << 10

// Validate refuses a query that could not be executed as it is written.
func Validate(q *model.PreparedQuery) error {
	s, failover := &q.Service, &q.Service.Failover
	foreign := func(t model.QueryTarget) bool {
		return t.Peer != "" || cmp.Or(t.Namespace, "default") != "default" || cmp.Or(t.Partition, "default") != "default"
	}
	switch ttl, err := time.ParseDuration(cmp.Or(q.DNS.TTL, "0")); {
	case q.Msgsize() > maxSize || len(q.Name) > maxName:
		return model.Invalidf("a query may have at most %d KiB, and its Name %d bytes", maxSize>>10, maxName)
	case !q.Named() && q.Session.IsZero():
		return model.Invalidf("Must be bound to a session, or have a Name")
	case s.Service == "":
		return model.Invalidf("Must provide a Service name to query")
	case failover.NearestN < 0:
		return model.Invalidf("Bad NearestN '%d', must be >= 0", failover.NearestN)
	case len(failover.Targets) > 0 && failover.NearestN+len(failover.Datacenters) > 0:
		return model.Invalidf("Targets cannot be populated with NearestN or Datacenters")
	case foreign(model.QueryTarget{Peer: s.SamenessGroup, Namespace: s.Namespace, Partition: s.Partition}) || slices.ContainsFunc(failover.Targets, foreign):
		return model.Invalidf("a query's Peer, SamenessGroup, Namespace and Partition are not supported: fail over to a Datacenter")
	case err != nil:
		return model.Invalidf("Bad DNS TTL '%s': %w", q.DNS.TTL, err)
	case ttl < 0:
		return model.Invalidf("DNS TTL '%d', must be >=0", ttl)
	case !q.IsTemplate():
		return nil
	case q.Template.Type != prefixTemplate:
		return model.Invalidf("Bad Template.Type: it must be %q", prefixTemplate)
	}
	_, err := render(q, q.Name, len(q.Name))
	return err
}
