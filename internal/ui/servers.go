package ui

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/serf/serf"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func serverPages() []page {
	// Gossip and autopilot keep what they know outside the state.
	return []page{{Path: "/ui/servers", Allow: onlyIf((*visit).seesServers), Show: show("servers", readServers), Every: 3 * time.Second}}
}

func (v *visit) seesServers() bool {
	if v.has(nomadFace) {
		return v.May(nomad("GET /v1/agent/members"))
	}
	return v.Consul.MayAny(consulacl.Read, consulacl.Node) && v.May(consul("GET /v1/agent/members"))
}

type servers struct {
	Here, Elsewhere []*serverRow // by their region
	Health          *autopilotHealth
	// NoHealth says why there is none.
	NoHealth    string
	Zoned       bool
	SeesBackups bool
	Backups     *model.BackupStatus
}

type serverRow struct {
	Name, Region, Address, Zone, Version string
	Leader                               bool
	Mark                                 mark
	Raft                                 *raftPeer // nil if autopilot does not tell of it
}

// autopilotHealth is what both faces report.
type autopilotHealth struct {
	Healthy          bool
	FailureTolerance int
	Servers          []raftPeer
}

type raftPeer struct {
	Address             string
	Healthy, Voter      bool
	LastContact         consulapi.ReadableDuration
	LastTerm, LastIndex uint64
	StableSince         model.Instant
}

func (p *raftPeer) Contact() time.Duration { return p.LastContact.Duration().Round(time.Millisecond) }

func (s servers) BackupSize() string { return humanize.IBytes(uint64(s.Backups.Last.Size)) }

func readServers(v *visit) (s servers, err error) {
	v.Head.Title = "Servers"
	spell, region, members := consul, model.DatacenterOf(v.Region()), v.discoveryServers
	if v.has(nomadFace) {
		spell, region, members = nomad, v.Region(), v.schedulerServers
	}
	rows, err := members()
	var leader string
	if err = cmp.Or(err, v.Ask(spell("GET /v1/status/leader?stale"), nil, &leader)); err != nil {
		return s, err
	}
	switch health := spell("GET /v1/operator/autopilot/health"); {
	case leader == "": // and the question would wait for one
		v.Head.Mark, s.NoHealth = mark{bad, "no leader"}, "Only a leader knows how Raft stands. Most of the voters must be up to elect one."
	case !v.May(health):
		s.NoHealth = "Your token may not read how Raft stands, which takes the operator rule."
	default:
		if s.Health, err = v.askHealth(health); err != nil {
			s.NoHealth = "The leader did not say how Raft stands: " + err.Error()
		} else if v.Head.Mark = (mark{good, "healthy"}); !s.Health.Healthy {
			v.Head.Mark = mark{bad, "unhealthy"}
		}
	}
	slices.SortFunc(rows, func(a, b *serverRow) int { return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name)) })
	for _, row := range rows {
		if row.Region != region {
			s.Elsewhere = append(s.Elsewhere, row)
			continue
		}
		row.Leader, row.Raft = row.Address == leader, s.Health.of(row.Address)
		if row.Mark.Tone == good && row.Raft != nil && !row.Raft.Healthy {
			row.Mark = mark{warn, "unhealthy"}
		}
		s.Here, s.Zoned = append(s.Here, row), s.Zoned || row.Zone != ""
	}
	if s.SeesBackups = v.May(nomad("GET /v1/operator/snapshot/status")); s.SeesBackups {
		s.Backups = store.BackupStatus.Get(v.State)
	}
	return s, nil
}

// askHealth takes the report of an unhealthy cluster too, which comes with the status 429.
func (v *visit) askHealth(c call) (health *autopilotHealth, err error) {
	err = v.Ask(c, nil, &health)
	if report, ok := errors.AsType[*refusal](err); ok && report.Status == http.StatusTooManyRequests {
		err = json.Unmarshal([]byte(report.Body), &health, model.JSON)
	}
	return health, err
}

func (h *autopilotHealth) of(address string) *raftPeer {
	if h == nil {
		return nil
	}
	if i := slices.IndexFunc(h.Servers, func(p raftPeer) bool { return p.Address == address }); i >= 0 {
		return &h.Servers[i]
	}
	return nil
}

func (v *visit) schedulerServers() (rows []*serverRow, _ error) {
	var reply api.ServerMembers
	err := v.Ask(nomad("GET /v1/agent/members"), nil, &reply)
	for _, m := range reply.Members {
		rows = append(rows, &serverRow{
			Name: strings.TrimSuffix(m.Name, "."+m.Tags["region"]), Region: m.Tags["region"], Address: net.JoinHostPort(m.Tags["rpc_addr"], m.Tags["port"]),
			Zone: m.Tags["ap_zone"], Version: m.Tags["muster"], Mark: markOfWord(m.Status),
		})
	}
	return rows, err
}

func (v *visit) discoveryServers() (rows []*serverRow, _ error) {
	var members []consulapi.AgentMember
	err := v.Ask(consul("GET /v1/agent/members?wan=1"), nil, &members)
	for _, m := range members {
		rows = append(rows, &serverRow{
			Name: strings.TrimSuffix(m.Name, "."+m.Tags["dc"]), Region: m.Tags["dc"], Address: net.JoinHostPort(m.Addr, m.Tags["port"]),
			Version: m.Tags["build"], Mark: markOf(serf.MemberStatus(m.Status)),
		})
	}
	return rows, err
}
