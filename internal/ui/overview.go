package ui

import (
	"fmt"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func overviewPages() []page {
	return []page{{Path: "/ui/{$}", Allow: anybody, Show: show("overview", readOverview)}, alias("/ui/topology", "/ui/")}
}

type overview struct {
	Tiles        []tile
	Concerns     []concern
	MoreConcerns int
	Rollouts     []rollout
	MoreRollouts int
	Map          *nodeMap // nil unless the user may see nodes
	Happenings   []happening
	NoJobs       bool
}

// A tile is one figure.
type tile struct {
	Label, URL, Figure, Detail string
	Bar                        bar
}

// A concern is something that is not as it should be.
type concern struct {
	link
	Mark   mark
	Detail string
}

const overviewRows = 6

func readOverview(v *visit) (o overview, _ error) {
	seesJobs, seesNodes := v.May(nomad("GET /v1/jobs?namespace=*")), v.May(nodesCall())
	if !seesJobs && !seesNodes {
		if entries := v.entries(); len(entries) > 0 {
			return o, movedTo(entries[0].Path)
		}
		return o, model.ErrForbidden
	}
	v.Head.Title = "Overview"
	v.offer(runAJob())
	var news happenings
	jobs, c := v.jobStates(), v.takeCensus(&news)
	if seesJobs {
		o.addJobs(jobs, c, &news)
	}
	if seesNodes {
		o.addNodes(v.State, c, &news)
	}
	o.addServices(v)
	sortByUrgency(o.Concerns, func(c concern) mark { return c.Mark })
	o.Concerns, o.MoreConcerns = firstOf(o.Concerns, overviewRows)
	o.Rollouts, o.MoreRollouts = firstOf(o.Rollouts, overviewRows)
	o.Happenings = news.latest
	return o, nil
}

// A census is one pass over the allocations that the user may read.
type census struct {
	byNode map[model.ID][]*model.Alloc // the live ones
	byTone map[tone]int64
}

func (v *visit) takeCensus(news *happenings) census {
	c := census{map[model.ID][]*model.Alloc{}, map[tone]int64{}}
	mayRead := v.Grant.Permitted(acl.ReadJob)
	for a := range store.Allocs.All(v.State) {
		if !mayRead(a.Job.Namespace) {
			continue
		}
		if news.ofAlloc(a); !a.Live() {
			continue
		}
		c.byNode[a.NodeID] = append(c.byNode[a.NodeID], a)
		c.byTone[allocMark(a).Tone]++
	}
	return c
}

func (o *overview) addJobs(jobs []jobState, c census, news *happenings) {
	byTone := map[tone]int64{}
	for _, j := range jobs {
		if j.ParentID == "" {
			news.ofJob(j.Job)
		}
		if j.Deployment != nil {
			o.Rollouts = append(o.Rollouts, rollout{Deployment: j.Deployment})
		}
		if byTone[j.Mark.Tone]++; j.Mark.troubled() {
			o.Concerns = append(o.Concerns, concern{link{Label: j.ID, URL: jobURL(j.Key())}, j.Mark, j.shortcoming()})
		}
	}
	o.NoJobs = len(jobs) == 0
	o.Tiles = append(o.Tiles, tileOf("Jobs", "/ui/jobs", "running", byTone))
	if len(c.byTone) > 0 || o.NoJobs {
		o.Tiles = append(o.Tiles, tileOf("Allocations", "/ui/allocations", "running", c.byTone))
	}
}

func (j jobState) shortcoming() string {
	switch c := j.Counts; {
	case len(j.Holds) > 0:
		return j.Holds[0].Reason
	case c.Queued > 0:
		return fmt.Sprintf("%s not placed", count(c.Queued, "allocation"))
	case len(j.Ailing) > 0:
		return count(len(j.Ailing), "allocation") + "; " + ailment(j.worst())
	case j.Deployment != nil:
		return fmt.Sprintf("version %d", j.Deployment.JobVersion)
	case j.Stalled:
		return fmt.Sprintf("version %d was not rolled out; %d of %d running", j.Version, c.Running, j.Wanted)
	case j.Type.Finite():
		return fmt.Sprintf("%d of %d complete", c.Complete, j.Wanted)
	default:
		return fmt.Sprintf("%d of %d running", c.Running, j.Wanted)
	}
}

// addServices leaves out those of jobs, whose failing checks are told as the job's.
func (o *overview) addServices(v *visit) {
	if !v.discovers() || len(failuresIn(v.State)) == 0 {
		return
	}
	for _, s := range v.services() {
		if m := s.Mark(); m.troubled() && s.standalone {
			o.Concerns = append(o.Concerns, concern{link{Label: s.Name, URL: s.URL()}, m, fmt.Sprintf("service with %d of %d passing", s.Passing, s.Count())})
		}
	}
}

func tileOf(label, address, well string, byTone map[tone]int64) tile {
	var shares []share
	var total int64
	for _, t := range []tone{good, busy, warn, bad, idle} {
		shares, total = append(shares, share{t, byTone[t]}), total+byTone[t]
	}
	detail := fmt.Sprintf("%s %s", number(int(byTone[good])), well)
	if byTone[busy] > 0 {
		detail += fmt.Sprintf(", %s changing", number(int(byTone[busy])))
	}
	if troubled := byTone[warn] + byTone[bad]; troubled > 0 {
		detail += fmt.Sprintf(", %s to look at", number(int(troubled)))
	}
	return tile{label, address, number(int(total)), detail, newBar(detail, total, shares...)}
}

func (o *overview) addNodes(s *store.Snapshot, c census, news *happenings) {
	var all []*mappedNode
	var taken, whole model.Capacity
	byTone := map[tone]int64{}
	for node := range store.Nodes.All(s) {
		n := mapNode(node, c.byNode[node.ID])
		news.ofNode(node)
		if byTone[n.Mark.Tone]++; node.Status == model.NodeReady {
			taken, whole = taken.Plus(n.Taken), whole.Plus(node.Capacity())
		} else {
			o.Concerns = append(o.Concerns, concern{link{Label: node.Name, URL: nodeURL(node.ID)}, n.Mark, "node in " + node.Datacenter})
		}
		all = append(all, n)
	}
	cpuAndMemory := capacityTiles(taken, whole, "/ui/clients")[:2]
	o.Tiles = append(append(o.Tiles, tileOf("Nodes", "/ui/clients", "ready", byTone)), cpuAndMemory...)
	o.Map = newNodeMap(all)
}
