package scheduler

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/scheduler/reconcile"
	"github.com/muster/muster/internal/store"
)

// planSize is about how many bytes a plan may have. A huge job takes several, so it
// holds up neither the log nor the jobs behind it.
const planSize = 256 << 10

// A planner fills in one plan: it asks reconcile what to do, and place where.
type planner struct {
	state   *store.Snapshot
	job     *model.Job // nil once it is purged
	gate    *model.Gate
	ledger  *place.Ledger
	random  *rand.Rand
	now     model.Instant
	pending map[model.ID]bool // the job's evaluations that are not due yet
	rank    place.Rank
	outlook outlook // set while a waiting gang is laid out
	placing *place.Job
	// asked is the group that reconcile last asked about.
	asked      *model.TaskGroup
	askedGroup *place.Group

	plan   *store.Plan
	room   int // in the plan, in bytes
	claims map[model.ID]place.Claim
	wants  []want
	budget *budget
	// gangSize is how many allocations of a gang wait to be placed at once.
	gangSize int
}

func newPlanner(state *store.Snapshot, key model.JobKey, ledger *place.Ledger, random *rand.Rand, now model.Instant) *planner {
	p := &planner{
		state: state, job: store.Jobs.Get(state, key), gate: store.Gates.Get(state, key), ledger: ledger, random: random, now: now,
		plan: &store.Plan{Job: key, SnapshotIndex: state.Index}, room: planSize,
		pending: map[model.ID]bool{}, claims: map[model.ID]place.Claim{},
	}
	if p.job != nil {
		p.plan.JobModifyIndex = p.job.JobModifyIndex
	}
	return p
}

// Node, Keeps, Targets and Destination make the planner a reconcile.Fleet.
func (p *planner) Node(id model.ID) *model.Node { return store.Nodes.Get(p.state, id) }

func (p *planner) Keeps(group *model.TaskGroup, alloc *model.Alloc) bool {
	return p.ask(group).Keeps(alloc)
}

func (p *planner) Targets(group *model.TaskGroup) []model.ID { return p.ask(group).Targets() }

func (p *planner) Destination(alloc *model.Alloc) model.ID {
	if move := store.BegunMoves.First(p.state, alloc.ID); move != nil {
		return move.ToNodeID
	}
	return model.ID{}
}

func (p *planner) ask(group *model.TaskGroup) *place.Group {
	if p.asked != group {
		p.asked, p.askedGroup = group, p.placing.Group(&p.job.JobSpec, group)
	}
	return p.askedGroup
}

// fits reports whether the plan has room for one more item, and counts it.
func (p *planner) fits(size int) bool {
	p.plan.More = p.plan.More || p.room < 0
	p.room -= size
	return !p.plan.More
}

func (p *planner) decide() reconcile.Result {
	allocs, deployment := store.AllocsByJob.List(p.state, p.plan.Job), store.CurrentDeployment(p.state, p.job)
	p.placing = p.ledger.Job(allocs, p.policy())
	defer func() { p.placing.Finish() }()
	needs := reconcile.Job(reconcile.Input{
		Job: p.job, Allocs: allocs, Deployment: deployment, Fleet: p, Pending: p.pending, Now: p.now, Gated: p.gate.Shut() && p.gate.Serving,
	})
	if p.gate.Shut() {
		needs = p.withhold(needs)
	}
	together := p.gathers(needs)
	if together {
		p.room = math.MaxInt
	}
	if p.plan.Rollout = needs.Rollout; deployment != nil {
		p.plan.Deployment, p.plan.DeploymentStatus = deployment.ID, deployment.Status
	}
	for _, stop := range needs.Stop {
		if p.fits(40 + len(stop.Reason)) {
			p.plan.Stop = append(p.plan.Stop, model.Stop{ID: stop.Alloc.ID, Reason: stop.Reason, Lost: stop.Lost})
			p.placing.Stop(stop.Alloc)
			p.budget.free(stop.Alloc)
		}
	}
	p.list(&p.plan.Disconnect, needs.Disconnect)
	p.list(&p.plan.Reconnect, needs.Reconnect)
	for _, followup := range needs.Followups {
		if p.fits(followup.Msgsize()) {
			p.plan.Followups = append(p.plan.Followups, followup)
		}
	}
	for _, work := range needs.Groups {
		if p.list(&p.plan.Update, work.Update); len(work.Place) > 0 && !p.plan.More && !together {
			p.place(work)
		}
	}
	if together {
		p.placeGang(needs, allocs)
	}
	p.explainIdleGroups(allocs)
	return needs
}

func (p *planner) list(ids *[]model.ID, allocs []*model.Alloc) {
	for _, alloc := range allocs {
		if p.fits(len(alloc.ID) + 2) {
			*ids = append(*ids, alloc.ID)
		}
	}
}

// policy combines the cluster's settings with those of the job's pool.
func (p *planner) policy() place.Policy {
	policy := place.Policy{Random: p.random, Rank: p.rank}
	if p.job == nil {
		return policy
	}
	config := store.SchedulerConfigOf(p.state, p.job.NodePool)
	policy.Algorithm, p.plan.Oversubscribe = config.SchedulerAlgorithm, config.MemoryOversubscriptionEnabled
	if p.outlook != nil {
		p.foresee(&policy)
	} else if config.PreemptionConfig.Allows(p.job.Type) {
		policy.Tenants = func(node model.ID) []*model.Alloc { return store.AllocsByNode.List(p.state, node) }
	}
	return policy
}

// group turns to the group and version that some work is for.
func (p *planner) group(work reconcile.Group) *place.Group {
	spec := p.job.JobSpec
	if work.Like != nil {
		spec = work.Like.Job.JobSpec
	}
	// Were an old version to evict at a priority that the job no longer has, two jobs could evict each other for ever.
	spec.Priority = min(spec.Priority, p.job.Priority)
	return p.placing.Group(&spec, work.Spec)
}

// A remainder is what could not be placed of a group.
type remainder struct {
	count, unreplaced int
	first             place.Request
	overQuota         *want // of the first that was
	roomless          bool  // some found no node
}

func (r *remainder) add(request place.Request, overQuota *want) {
	if r.count++; r.count == 1 {
		r.first = request
	}
	if request.Instead != nil {
		r.unreplaced++
	}
	r.overQuota, r.roomless = cmp.Or(r.overQuota, overQuota), r.roomless || overQuota == nil
}

func (p *planner) place(work reconcile.Group) {
	g, like := p.group(work), model.ID{}
	if work.Like != nil {
		like = work.Like.ID
	}
	if p.ledger.Keeping() { // so that the search for nodes starts over only once
		slices.SortStableFunc(work.Place, func(a, b reconcile.Place) int { return falseFirst(p.yields(a), p.yields(b)) })
	}
	sticky := p.stickyClaims(work.Spec)
	if sticky != nil { // one without a claim must not take the volume of one that has
		slices.SortStableFunc(work.Place, func(a, b reconcile.Place) int { return falseFirst(sticky[a.Index] == nil, sticky[b.Index] == nil) })
	}
	var rest remainder
	full := false // once one allocation finds no node, so will all that ask the same
	for _, want := range work.Place {
		if !p.fits(0) {
			return
		}
		request := requestFor(work.Spec, want)
		request.Sticky, request.Yields = sticky[want.Index], p.yields(want)
		ordinary := request.Only.IsZero() && request.Instead == nil && request.Sticky == nil
		overQuota := p.overQuota(work.Spec, request)
		if overQuota == nil && (!full || !ordinary) {
			if choice, ok := p.choose(g, request); ok {
				p.add(work.Spec, like, want, choice)
				p.budget.spend(work.Spec, p.plan.Oversubscribe, request.Instead)
				continue
			}
			full = full || ordinary && g.Alike()
		}
		if want.Optional {
			p.list(&p.plan.Stay, []*model.Alloc{want.Previous})
		} else {
			rest.add(request, overQuota)
		}
	}
	if rest.count > 0 {
		p.await(work.Spec, g, rest)
	}
}

// await records why some of a group is not placed, and what is to wake it.
func (p *planner) await(group *model.TaskGroup, g *place.Group, rest remainder) {
	if rollout, ok := p.plan.Rollout[group.Name]; ok && p.job.Type.PerNode() {
		rollout.DesiredTotal -= rest.count - rest.unreplaced // a node without room does not hold up the others
		p.plan.Rollout[group.Name] = rollout
	}
	g.Aim(rest.first)
	p.fallShort(group, g.Shortfall(rest.unreplaced == 0), rest.count)
	if rest.overQuota != nil {
		p.awaitQuota(group.Name, rest.overQuota)
	}
	if rest.roomless {
		w := want{node: g.Want()}
		if p.job.Gang {
			w.lacking = rest.count
		}
		p.wants = append(p.wants, w)
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func requestFor(group *model.TaskGroup, want reconcile.Place) place.Request {
	request := place.Request{Index: want.Index, Only: want.Node, Meek: want.Optional}
	switch previous := want.Previous; {
	case previous == nil:
	case group.EphemeralDisk.Sticky || group.EphemeralDisk.Migrate:
		request.Prefer = previous.NodeID
	case want.Reschedules != nil:
		request.Avoid = previous.NodeID
	}
	if stopsPrevious(want) {
		request.Instead = want.Previous
	}
	return request
}

func (p *planner) add(group *model.TaskGroup, like model.ID, want reconcile.Place, choice place.Choice) {
	placed := model.Placement{
		ID: p.newID(), NodeID: choice.Node, Group: group.Name, Index: want.Index, Canary: want.Canary, Like: like,
		Ports: choice.Ports, Cores: choice.Cores, CoreMHz: choice.CoreMHz, Volumes: choice.Volumes, Score: choice.Score, Reschedules: want.Reschedules,
	}
	if want.Previous != nil {
		placed.Previous = want.Previous.ID
	}
	if want.Reason != "" {
		p.plan.Stop = append(p.plan.Stop, model.Stop{ID: placed.Previous, Reason: want.Reason})
	}
	for _, victim := range choice.Evict {
		placed.Evict = append(placed.Evict, victim.ID)
	}
	p.claims[placed.ID] = choice.Claim
	p.plan.Place, p.room = append(p.plan.Place, placed), p.room-placed.Msgsize()-len(want.Reason)
}

func (p *planner) newID() (id model.ID) {
	binary.BigEndian.PutUint64(id[:8], p.random.Uint64())
	binary.BigEndian.PutUint64(id[8:], p.random.Uint64())
	return id
}

func (p *planner) fallShort(group *model.TaskGroup, why *model.Shortfall, unplaced int) {
	if p.plan.Shortfalls == nil {
		p.plan.Shortfalls, p.plan.Queued = map[string]*model.Shortfall{}, map[string]int{}
	}
	p.plan.Queued[group.Name] += unplaced
	why = cmp.Or(p.plan.Shortfalls[group.Name], why)
	why.CoalescedFailures = max(0, p.plan.Queued[group.Name]-1)
	p.plan.Shortfalls[group.Name] = why
}

// explainIdleGroups says why a system job that has never run suits no node. Nothing of it
// is queued: each node that joins has the job evaluated.
func (p *planner) explainIdleGroups(allocs []*model.Alloc) {
	if p.job == nil || !p.job.Type.PerNode() || p.job.Stop || p.job.IsParent() || p.gate.Shut() || len(allocs) > 0 {
		return
	}
	for _, group := range p.job.TaskGroups {
		if group.Count > 0 && len(p.Targets(group)) == 0 {
			p.fallShort(group, p.ask(group).Shortfall(true), 0)
		}
	}
}
