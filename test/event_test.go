package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// eventsUntil reads the stream from an index, up to the batch in which last passes.
func eventsUntil(t *testing.T, a *agent, namespace string, topics map[api.Topic][]string, from uint64, last func(api.Event) bool) (events []api.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream, err := a.API.EventStream().Stream(ctx, topics, from, &api.QueryOptions{Namespace: namespace})
	must(t, err)
	for batch := range stream {
		must(t, batch.Err)
		if events = append(events, batch.Events...); slices.ContainsFunc(batch.Events, last) {
			return events
		}
	}
	t.Fatalf("the stream ended after %v", events)
	return nil
}

func ofType(name string) func(api.Event) bool {
	return func(e api.Event) bool { return e.Type == name }
}

func TestEventStream(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	_, err := a.API.Namespaces().Register(&api.Namespace{Name: "team"}, nil)
	must(t, err)
	must(t, a.command(batchJob(1, "true"), "job", "run", "-detach", "-namespace", "team", "-").Run())

	// Allocations are selected by their job, and come without it.
	allocs := eventsUntil(t, a, "team", map[api.Topic][]string{api.TopicAllocation: {"work"}}, 0, func(e api.Event) bool {
		alloc, err := e.Allocation()
		must(t, err)
		if alloc.ID != e.Key || alloc.Job != nil || alloc.NodeName == "" {
			t.Errorf("the payload of %s is %+v", e.Key, alloc)
		}
		return alloc.ClientStatus == "complete"
	})
	if first, last := allocs[0].Type, allocs[len(allocs)-1].Type; first != "PlanResult" || last != "AllocationUpdated" {
		t.Errorf("the allocation went from %s to %s", first, last)
	}

	must(t, a.command("", "job", "stop", "-detach", "-purge", "-namespace", "team", "work").Run())
	written, err := a.API.NodePools().Register(&api.NodePool{Name: "last"}, nil)
	must(t, err)
	isLast := func(e api.Event) bool { return e.Key == "last" }
	seen := map[string]bool{}
	for _, e := range eventsUntil(t, a, "*", nil, 0, isLast) {
		seen[fmt.Sprint(e.Topic, " ", e.Type)] = true
		if job, deleted, err := e.DeregisteredJob(); err != nil || deleted != (e.Topic == api.TopicJob && e.Type == "JobDeregistered") {
			t.Errorf("%s %s: job %v, deleted %v, %v", e.Topic, e.Type, job, deleted, err)
		}
	}
	for _, want := range []string{
		"Leader LeaderElected", "Node NodeRegistration", "Job JobRegistered", "Evaluation JobRegistered",
		"Evaluation EvaluationUpdated", "Job PlanResult", "Job JobDeregistered", "NodePool NodePoolUpserted",
	} {
		if !seen[want] {
			t.Errorf("no event is %s among %v", want, seen)
		}
	}

	for _, e := range eventsUntil(t, a, "default", nil, 0, isLast) {
		if e.Topic == api.TopicJob || slices.Contains(e.FilterKeys, "work") {
			t.Errorf("another namespace's %s %s is shown", e.Topic, e.Type)
		}
	}
	if resumed := eventsUntil(t, a, "*", nil, written.LastIndex, isLast); len(resumed) != 1 || resumed[0].Index != written.LastIndex {
		t.Errorf("from index %d came %v", written.LastIndex, resumed)
	}

	// A waiting reader hears of a write, and then of the agent's end.
	stream, err := a.API.EventStream().Stream(t.Context(), map[api.Topic][]string{api.TopicNodePool: nil}, written.LastIndex+1, nil)
	must(t, err)
	_, err = a.API.NodePools().Delete("last", nil)
	must(t, err)
	if batch := <-stream; !slices.ContainsFunc(batch.Events, ofType("NodePoolDeleted")) {
		t.Errorf("got %+v", batch)
	}
	a.Stop()
	if batch := <-stream; !errors.Is(batch.Err, io.EOF) {
		t.Errorf("the stream ended with %+v", batch)
	}
}

func TestBlockingAndCompletingAnEvaluationAreTwoEvents(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer)
	must(t, a.command(batchJob(2, "true"), "job", "run", "-detach", "-").Run())
	var story []string
	var last uint64
	for len(story) < 3 { // as a reader who resumes after every line
		events := eventsUntil(t, a, "default", map[api.Topic][]string{api.TopicEvaluation: nil}, last+1, func(api.Event) bool { return true })
		eval, err := events[0].Evaluation()
		must(t, err)
		story, last = append(story, fmt.Sprint(len(events), " ", eval.Status)), events[0].Index
	}
	if want := []string{"1 pending", "1 blocked", "1 complete"}; !slices.Equal(story, want) {
		t.Errorf("got %v, want %v", story, want)
	}
}

func TestEventAndSearchSettings(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "server {\n enable_event_broker = false\n search { fuzzy_enabled = false }\n}", "-dev")
	_, err := a.API.EventStream().Stream(t.Context(), nil, 0, nil)
	refusedWith(t, err, "enable_event_broker")
	_, _, err = a.API.Search().FuzzySearch("web", "all", nil)
	refusedWith(t, err, "fuzzy search is not enabled")
}

func refusedWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
