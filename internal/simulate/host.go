package simulate

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
)

// A host is the node behind one link. Its tasks start and stop the moment they are told to.
type host struct {
	node *Node
	link *nodelink.Client

	mu      sync.Mutex
	allocs  map[model.ID]held
	running int
}

// refuse answers a request for logs, files or statistics.
func refuse(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(nodelink.Patience))
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 501 Not Implemented\r\nConnection: close\r\n\r\nthe node is simulated, and runs nothing")
	}
}

// held is all that is kept of an allocation, since a fleet has millions.
type held struct {
	index   uint64
	started model.Instant // 0 once it has ended
}

type dialer = func(ctx context.Context, address string) (net.Conn, error)

func newHost(node *Node, servers []string, dial dialer, logger *slog.Logger) *host {
	h := &host{node: node, allocs: map[model.ID]held{}}
	h.link = nodelink.NewClient(nodelink.Config{Secret: node.Secret, Servers: servers, Dial: dial, Serve: refuse, Logger: logger}, h)
	return h
}

func (h *host) Fingerprint() model.Fingerprint { return h.node.Fingerprint }

func (h *host) Held() []nodelink.Held {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]nodelink.Held, 0, len(h.allocs))
	for id, alloc := range h.allocs {
		all = append(all, nodelink.Held{ID: id, Index: alloc.index})
	}
	return all
}

func (h *host) Assign(allocs []*model.Alloc, removed []model.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := model.Now()
	for _, alloc := range allocs {
		started := h.forget(alloc.ID).started
		for _, task := range alloc.Tasks { // an earlier run of the simulation started it
			fill(&started, task.StartedAt)
		}
		switch {
		case alloc.Status.Terminal():
			started = 0
		case alloc.Desired != model.DesiredRun:
			h.link.Report(report(alloc, started, now))
			started = 0
		default:
			fill(&started, now)
			_, judged := alloc.HealthRule()
			if h.running++; alloc.Status != model.AllocRunning || judged && alloc.Health == model.HealthUnset {
				h.link.Report(report(alloc, started, 0))
			}
		}
		h.allocs[alloc.ID] = held{alloc.AllocModifyIndex, started}
	}
	for _, id := range removed {
		h.forget(id)
	}
}

func (h *host) forget(id model.ID) held {
	alloc := h.allocs[id]
	if delete(h.allocs, id); alloc.started != 0 {
		h.running--
	}
	return alloc
}

// state reports whether the node has a link, and how many allocations run.
func (h *host) state() (linked bool, running int) {
	linked = h.link.Linked()
	h.mu.Lock()
	defer h.mu.Unlock()
	return linked, h.running
}

// report describes an allocation that started and stopped at those times, where 0 is never.
func report(alloc *model.Alloc, started, stopped model.Instant) model.AllocReport {
	r := model.AllocReport{ID: alloc.ID, Status: model.AllocRunning, Health: alloc.Health, Deployment: alloc.Deployment}
	if stopped != 0 {
		r.Status = model.AllocComplete
	} else if _, judged := alloc.HealthRule(); judged {
		fill(&r.Health, model.Healthy)
	}
	for _, task := range alloc.TaskGroup().Tasks {
		from, to := started, stopped
		switch hook := task.Lifecycle; {
		case hook == nil || started == 0:
		case hook.Hook == "poststop":
			from = stopped
		case !hook.Sidecar:
			to = started
		}
		r.Tasks = append(r.Tasks, taskState(task.Name, from, to))
	}
	return r
}

var cleanExit = model.NewLabels(map[string]string{"exit_code": "0"})

func taskState(name string, started, finished model.Instant) model.TaskState {
	task := model.TaskState{Name: name, State: model.TaskPending, StartedAt: started, FinishedAt: finished}
	if started != 0 {
		task.State = model.TaskRunning
		task.Events = append(task.Events, model.TaskEvent{Type: "Started", Time: started, Message: "Simulated start"})
	}
	if finished != 0 {
		task.State = model.TaskDead
		task.Events = append(task.Events, model.TaskEvent{
			Type: "Terminated", Time: finished, Message: "Simulated exit", Details: cleanExit,
		})
	}
	return task
}
