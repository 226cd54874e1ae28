package workload_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
	"github.com/muster/muster/internal/workload/gc"
)

const newYear = "2027-01-01T00:00:00Z"

func (r *region) rows() int {
	s := r.Snapshot()
	return store.Jobs.Len(s) + store.History.Len(s) + store.Summaries.Len(s) + store.Allocs.Len(s) + store.Evals.Len(s) + store.Deployments.Len(s)
}

func (r *region) sweepAll() { r.must(gc.Sweep(r.t.Context(), r.Store, r, gc.Thresholds{})) }

func TestEndlessWorkKeepsTheStateBounded(t *testing.T) {
	for name, c := range map[string]struct {
		job, group string
		end        model.ClientStatus
	}{
		"batch":           {"type = \"batch\"\nperiodic { crons = [\"*/10 * * * *\"] }", "", model.AllocComplete},
		"failing service": {"", "update { max_parallel = 0 }\nreschedule {\ndelay = \"5s\"\ndelay_function = \"constant\"\n}", model.AllocFailed},
	} {
		t.Run(name, func(t *testing.T) {
			inRegion(t, newYear, func(t *testing.T, r *region) {
				r.elect()
				r.submit(c.job, c.group)
				seen := map[model.ID]bool{}
				sixHours := func() int {
					for range 36 {
						pass(10 * time.Minute)
						for _, alloc := range r.allocs() {
							seen[alloc.ID] = true
							r.end(c.end, alloc)
						}
					}
					return r.rows()
				}
				if first, second := sixHours(), sixHours(); second > first || len(seen) != 72 {
					t.Fatalf("the state went from %d rows to %d, over %d allocations of 72", first, second, len(seen))
				}
			})
		})
	}
}

func TestEndedWorkNeverRunsAgainAfterCollection(t *testing.T) {
	inRegion(t, newYear, func(t *testing.T, r *region) {
		r.elect()
		r.submit(`type = "batch"`, "count = 3\nreschedule { attempts = 0 }")
		placed := r.allocs()
		r.end(model.AllocComplete, placed[0])
		r.end(model.AllocFailed, placed[1])
		pass(48 * time.Hour)
		r.sweepAll()
		r.do(&store.EvaluateJob{Job: jobKey})
		for _, alloc := range r.allocs() {
			if alloc.CreateIndex != placed[0].CreateIndex {
				t.Fatalf("%s was placed again", alloc.Name())
			}
		}

		r.end(model.AllocComplete, placed[2])
		if pass(thresholds.Job - time.Minute); len(r.allocs()) != 3 {
			t.Fatalf("%d of 3 allocations are left before the job's time is up", len(r.allocs()))
		}
		if pass(10 * time.Minute); r.rows() != 0 {
			t.Fatalf("%d rows are left of the dead job", r.rows())
		}
	})
}

func TestFinishedSysbatchNeverRunsAgainAfterCollection(t *testing.T) {
	inRegion(t, newYear, func(t *testing.T, r *region) {
		r.addNode(model.NewID())
		r.elect()
		r.submit(`type = "sysbatch"`, "")
		placed := r.allocs()
		r.end(model.AllocComplete, placed[0])
		pass(48 * time.Hour)
		r.sweepAll()
		r.do(&store.EvaluateJob{Job: jobKey})
		if allocs := r.allocs(); len(allocs) != 2 || allocs[0].ID != placed[0].ID || allocs[1].ID != placed[1].ID {
			t.Fatalf("there are %d allocations, want the first 2", len(allocs))
		}
		r.end(model.AllocComplete, placed[1])
		if status := store.Jobs.Get(r.Snapshot(), jobKey).Status; status != model.JobDead {
			t.Fatalf("the job is %s", status)
		}
	})
}

func TestCollectJudgesRowsAgain(t *testing.T) {
	inRegion(t, newYear, func(t *testing.T, r *region) {
		r.elect()
		r.submit("", "")
		alloc, before, now := r.allocs()[0], r.rows(), model.Now()
		r.do(&store.Collect{
			Before: store.Cutoffs{Job: now, Eval: now, BatchEval: now, Deployment: now, Node: now},
			Jobs:   []model.JobKey{jobKey}, Allocs: []model.ID{alloc.ID}, Evals: []model.ID{alloc.EvalID},
			Deployments: []model.ID{alloc.Deployment}, Nodes: []model.ID{r.node},
		})
		if r.rows() != before || store.Nodes.Len(r.Snapshot()) != 1 {
			t.Fatal("rows that are in use were deleted")
		}
	})
}

func TestDownNodeGoesOnceItsAllocationsHaveEnded(t *testing.T) {
	inRegion(t, newYear, func(t *testing.T, r *region) {
		r.elect()
		r.submit("", "update { max_parallel = 0 }") // an active deployment would keep the lost allocation
		r.depose()
		r.do(&store.MarkNodesDown{IDs: []model.ID{r.node}})
		if r.sweepAll(); store.Nodes.Len(r.Snapshot()) != 1 {
			t.Fatal("the node went before its allocation was found lost")
		}
		r.elect()
		if pass(thresholds.Node - time.Hour); store.Nodes.Len(r.Snapshot()) != 1 {
			t.Fatal("the node went before its time")
		}
		if pass(2 * time.Hour); store.Nodes.Len(r.Snapshot()) != 0 {
			t.Fatal("the node is still there")
		}
		r.addNode(model.NewID())
		if allocs := r.allocs(); len(allocs) != 1 || !allocs[0].Live() {
			t.Fatalf("a new node left the job with %d allocations, want the one that waited", len(allocs))
		}
	})
}

func TestOnlyTheLatestDeploymentOutlivesItsAllocations(t *testing.T) {
	inRegion(t, newYear, func(t *testing.T, r *region) {
		r.submit("", "count = 0")
		var last model.ID
		for range 3 {
			last = model.NewID()
			r.Update(func(tx *table.Tx) {
				r.must(tx.Step(tx.Index+1, func() error {
					store.Deployments.Put(tx, &model.Deployment{ID: last, JobKey: jobKey, JobCreateIndex: store.Jobs.Get(tx, jobKey).CreateIndex, Status: model.DeploymentFailed})
					return nil
				}))
			})
		}
		r.sweepAll()
		if s := r.Snapshot(); store.Deployments.Len(s) != 1 || store.Deployments.Get(s, last) == nil {
			t.Fatalf("%d deployments are left, want only the latest", store.Deployments.Len(s))
		}
	})
}
