package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// settling is how long the region may take to come to rest once the faults have stopped.
const settling = 5 * time.Minute

// converge ends the faults and adds room. An operator then does only what the docs leave to one.
func (w *world) converge() {
	w.heal()
	w.addNode(100_000)
	w.restartAll()
	var trouble error
	for deadline := time.Now().Add(settling); time.Now().Before(deadline) && !w.t.Failed(); {
		time.Sleep(time.Second)
		w.operate()
		if trouble = w.unrest(); trouble == nil {
			w.checker.step()
			return
		}
	}
	if !w.t.Failed() {
		w.violated(noConvergence, "%v", trouble)
	}
}

// operate ends drains, submits again the jobs whose deployments have failed, and
// has the failed tasks of system jobs replaced, which have no policy for that.
func (w *world) operate() {
	state := w.checker.newestState()
	for node := range store.Nodes.All(state) {
		if node.SchedulingEligibility != model.Eligible {
			w.write(&store.CancelDrain{ID: node.ID, MarkEligible: true})
		}
	}
	for job := range store.Jobs.All(state) {
		if d := store.CurrentDeployment(state, job); d != nil && !job.Stop && d.Status == model.DeploymentFailed {
			w.tell("run %s again, since its deployment has failed", job.ID)
			spec := job.JobSpec
			spec.Meta = map[string]string{"again": d.ID.String()}
			w.write(&store.RegisterJob{Spec: spec})
		}
		failed := func(a *model.Alloc) bool {
			return a.Status == model.AllocFailed && a.Desired == model.DesiredRun && a.Next.IsZero()
		}
		if job.Type == model.System && slices.ContainsFunc(store.AllocsByJob.List(state, job.Key()), failed) {
			w.write(&store.EvaluateJob{Job: job.Key(), ForceReschedule: true})
		}
	}
}

// unrest says what is not yet as it should be.
func (w *world) unrest() error {
	leader := w.leader()
	if leader == nil {
		return errors.New("there is no leader")
	}
	state, peers := leader.Store.Snapshot(), leader.Configuration()
	for _, m := range w.servers {
		if !slices.ContainsFunc(peers, func(p cluster.Peer) bool { return p.Address == m.rpc() && p.Voter }) {
			return fmt.Errorf("%s is not among the voters of %+v", m, peers)
		}
	}
	for _, m := range w.nodes {
		if err := m.unrest(state); err != nil {
			return err
		}
	}
	for job := range store.Jobs.All(state) {
		if err := w.jobUnrest(state, job); err != nil {
			return fmt.Errorf("%s job %s, version %d: %w", job.Type, job.ID, job.Version, err)
		}
	}
	for _, m := range w.servers { // last, since a write that is on its way would hide a lasting trouble
		if index := m.running.Load().Store.Snapshot().Index; index != state.Index {
			return fmt.Errorf("%s is at index %d, and the leader at %d", m, index, state.Index)
		}
	}
	return nil
}

func (m *nodeMachine) unrest(state *store.Snapshot) error {
	if node := store.Nodes.Get(state, m.fingerprint.ID); node == nil || !node.Schedulable() {
		return fmt.Errorf("%s takes no work", m)
	}
	want := map[model.ID]bool{}
	for alloc := range store.AllocsByNode.Of(state, m.fingerprint.ID) {
		if alloc.Status.Terminal() {
			continue
		}
		if want[alloc.ID] = true; !alloc.Live() || alloc.Status != model.AllocRunning {
			return fmt.Errorf("%s (%s) on %s is %s, and should %s", alloc.Name(), alloc.ID.Short(), m, alloc.Status, alloc.Desired)
		}
		if listed := store.CatalogServicesByAlloc.List(state, alloc.ID); len(listed) != len(alloc.TaskGroup().Services) {
			return fmt.Errorf("%s (%s) has %d services listed", alloc.Name(), alloc.ID.Short(), len(listed))
		}
	}
	if running := m.running(); !maps.Equal(running, want) {
		return fmt.Errorf("%s runs %v, and should run %v", m, running, want)
	}
	return nil
}

func (w *world) jobUnrest(state *store.Snapshot, job *model.Job) error {
	if d := store.CurrentDeployment(state, job); d != nil && d.Active() {
		return fmt.Errorf("its deployment has not ended: %+v", d)
	}
	allocs, count := store.AllocsByJob.List(state, job.Key()), job.TaskGroups[0].Count
	var got, want []string
	for _, alloc := range allocs {
		if alloc.Live() && job.Type == model.System {
			got = append(got, fmt.Sprintf("n%d@%d", alloc.NodeID[0], alloc.Job.Version))
		} else if alloc.Live() {
			got = append(got, fmt.Sprintf("%d@%d", alloc.Index, alloc.Job.Version))
		}
	}
	switch {
	case job.Stop || job.IsParent():
	case job.Type == model.System:
		for _, m := range w.nodes {
			want = append(want, fmt.Sprintf("%s@%d", m, job.Version))
		}
	case job.Type == model.Service:
		for i := range count {
			want = append(want, fmt.Sprintf("%d@%d", i, job.Version))
		}
	case slices.ContainsFunc(store.Holds(state, job), func(h model.Hold) bool { return h.Stuck }): // a drain's deadline cut its dependency short
	case job.Status != model.JobDead:
		return fmt.Errorf("it is %s, held by %+v, with the evaluation %+v", job.Status, store.Holds(state, job), store.OpenEvals.First(state, job.Key()))
	default:
		for i := range uint32(count) {
			if !slices.ContainsFunc(allocs, func(a *model.Alloc) bool { return a.Index == i && a.Final() }) {
				return fmt.Errorf("it is dead, and its work at index %d is not done", i)
			}
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		return fmt.Errorf("it runs %v, and should run %v", got, want)
	}
	return nil
}
