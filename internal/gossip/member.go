package gossip

import (
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/serf/serf"

	"github.com/muster/muster/internal/version"
)

// A Profile is what a server tells the others about itself.
type Profile struct {
	ID                 string
	Region, Datacenter string
	RPC                string // host:port
	Expect             int    // how many servers it would found a cluster with
	NonVoter           bool
	Zone               string
	Version            string // muster's
	UpgradeVersion     string // the operator's
	NodeID             string // the operator's choice of its ID in the catalog
	Consul             string // the release that it follows
	Format             int    // the highest format level that it can apply
}

// A Member is a server of any region.
type Member struct {
	serf.Member
	Profile
}

// Alive reports whether the server answers, as far as is known.
func (m Member) Alive() bool { return m.Status == serf.StatusAlive || m.Status == serf.StatusLeaving }

// ShortName is the name without the region.
func (m Member) ShortName() string { return strings.TrimSuffix(m.Name, "."+m.Region) }

// Left reports whether the server has gone for good.
func (m Member) Left() bool { return m.Status == serf.StatusLeft }

// tags have Nomad's names where it has them, since the API shows them.
func (p Profile) tags() map[string]string {
	host, port, _ := net.SplitHostPort(p.RPC)
	tags := map[string]string{
		"role": "nomad", "build": version.Nomad, "raft_vsn": "3",
		"id": p.ID, "region": p.Region, "dc": p.Datacenter, "rpc_addr": host, "port": port,
		"ap_zone": p.Zone, "ap_version": p.UpgradeVersion, "muster": p.Version, "format": strconv.Itoa(p.Format),
		"node_id": p.NodeID, "consul": p.Consul,
	}
	if p.Expect > 0 {
		tags["expect"] = strconv.Itoa(p.Expect)
	}
	if p.NonVoter {
		tags["nonvoter"] = "1"
	}
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" })
	return tags
}

func newMember(member serf.Member) Member {
	tags := member.Tags
	expect, _ := strconv.Atoi(tags["expect"])
	format, _ := strconv.Atoi(tags["format"])
	return Member{member, Profile{
		ID: tags["id"], Region: tags["region"], Datacenter: tags["dc"], RPC: net.JoinHostPort(tags["rpc_addr"], tags["port"]),
		Expect: expect, NonVoter: tags["nonvoter"] != "", Zone: tags["ap_zone"],
		Version: tags["muster"], UpgradeVersion: tags["ap_version"], Format: format, NodeID: tags["node_id"], Consul: tags["consul"],
	}}
}
