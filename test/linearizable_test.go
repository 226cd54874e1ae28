package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/hashicorp/nomad/api"
)

var (
	chaosSeed   = flag.Uint64("chaos.seed", 1, "picks the faults and their victims")
	chaosRounds = flag.Int("chaos.rounds", 1, "how many times each kind of fault happens")
	chaosStale  = flag.Bool("chaos.stale", false, "read stale, which the check must catch")
)

// The registers are jobs. Each value is written once, so comparing a job's modify index compares its value.
var registers = []string{"x", "y"}

// A step is a read of a register, or a compare-and-set.
type step struct {
	register   string
	write      bool
	old, value string // what a write expects; what it sets, or what was read
	swapped    bool
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := make([][]porcupine.Operation, len(registers))
		for _, operation := range history {
			i := slices.Index(registers, operation.Input.(step).register)
			parts[i] = append(parts[i], operation)
		}
		return parts
	},
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		switch s := input.(step); {
		case !s.write:
			return s.value == state, state
		case s.swapped:
			return s.old == state, s.value
		default:
			return s.old != state, state
		}
	},
	DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", input) },
}

// A history is what clients have seen.
type history struct {
	began time.Time

	mu      sync.Mutex
	known   []porcupine.Operation
	unknown []porcupine.Operation // writes that got no verdict
	swaps   int
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) record(client int, called int64, s step, answered bool) {
	operation := porcupine.Operation{ClientId: client, Input: s, Call: called, Return: h.now()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !answered {
		h.unknown = append(h.unknown, operation)
		return
	}
	if h.known = append(h.known, operation); s.swapped {
		h.swaps++
	}
}

// settle decides the unknown writes. A value is only ever replaced by a client that has read it, and the
// last one is read at the end. So one that nobody read never took effect, and another did, at any time after its call.
func (h *history) settle() []porcupine.Operation {
	read := map[string]bool{}
	for _, operation := range h.known {
		if s := operation.Input.(step); !s.write {
			read[s.value] = true
		}
	}
	settled := slices.Clone(h.known)
	for _, operation := range h.unknown {
		if s := operation.Input.(step); read[s.value] {
			s.swapped = true
			operation.Input, operation.Return = s, math.MaxInt64
			settled = append(settled, operation)
		}
	}
	return settled
}

// clientPatience is longer than an election, so that requests which a fault has held up can still get an answer.
const clientPatience = 3 * time.Second

func (h *history) read(ctx context.Context, client int, through *api.Client, register string) (value string, index uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, clientPatience)
	defer cancel()
	called := h.now()
	job, _, err := through.Jobs().Info(register, (&api.QueryOptions{AllowStale: *chaosStale}).WithContext(ctx))
	if err == nil {
		value, index = job.Meta["value"], *job.JobModifyIndex
	} else if !strings.Contains(err.Error(), "job not found") {
		return "", 0, err
	}
	h.record(client, called, step{register: register, value: value}, true)
	return value, index, nil
}

func (h *history) swap(ctx context.Context, client int, through *api.Client, s step, index uint64) {
	ctx, cancel := context.WithTimeout(ctx, clientPatience)
	defer cancel()
	job := sleeper(s.register)
	job.Meta, job.TaskGroups[0].Count = map[string]string{"value": s.value}, new(0)
	called := h.now()
	_, _, err := through.Jobs().EnforceRegister(job, index, new(api.WriteOptions).WithContext(ctx))
	switch s.swapped = err == nil; {
	case s.swapped, strings.Contains(err.Error(), api.RegisterEnforceIndexErrPrefix):
		h.record(client, called, s, true)
	case errors.Is(err, syscall.ECONNREFUSED), strings.Contains(err.Error(), "No cluster leader"):
		// These promise that nothing happened. If it did, a read will show a value that was never written.
	default:
		h.record(client, called, s, false)
	}
}

// runClient reads, and unless it only watches tries to replace what it has read.
func (h *history) runClient(ctx context.Context, client int, through *api.Client, watches bool) {
	random := rand.New(rand.NewPCG(*chaosSeed, uint64(client)))
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(time.Duration(5+random.IntN(20)) * time.Millisecond) // leaves the servers some of a small machine
		register := registers[random.IntN(len(registers))]
		if old, index, err := h.read(ctx, client, through, register); err == nil && !watches {
			h.swap(ctx, client, through, step{register: register, write: true, old: old, value: fmt.Sprint(client, "-", n)}, index)
		}
	}
}

func (h *history) awaitProgress(t *testing.T) {
	swaps := func() int {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.swaps
	}
	goal := swaps() + 15
	eventually(t, func() error {
		if swaps() < goal {
			return errors.New("the cluster takes no writes")
		}
		return nil
	})
}

// startBehindSwitchboard starts three servers whose advertised RPC addresses are the switchboard's.
func startBehindSwitchboard(t *testing.T, config string) (*region, *switchboard) {
	r := newRegion(t, "global", config+"\nserver { bootstrap_expect = 3 }\nautopilot {\n cleanup_dead_servers = false\n server_stabilization_time = \"200ms\"\n}")
	board := newSwitchboard()
	t.Cleanup(func() { board.isolate("") })
	for i := 1; i <= 3; i++ {
		front, back := &member{Name: fmt.Sprint("m", i), IP: fmt.Sprint(r.subnet, i)}, &member{IP: fmt.Sprint(r.subnet, 100+i)}
		listener, err := net.Listen("tcp", front.rpc())
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go board.serve(listener, front.Name, back.rpc())
		board.introduce(r.addServer(fmt.Sprintf("addresses { rpc = %q }\nadvertise { rpc = %q }", back.IP, front.rpc())))
	}
	r.awaitVoters(r.servers...)
	return r, board
}

func TestHistoryIsLinearizable(t *testing.T) {
	r, board := startBehindSwitchboard(t, "")
	h := &history{began: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 3 * len(r.servers) {
		through := r.servers[client/3].API
		clients.Go(func() { h.runClient(ctx, client, through, client%3 == 0) })
	}

	revive := func(m *member) { m.Start(); board.introduce(m) }
	kill := func(m *member) { m.Kill(); h.awaitProgress(t); revive(m) }
	pause := func(m *member) { m.Signal(syscall.SIGSTOP); h.awaitProgress(t); m.Signal(syscall.SIGCONT) }
	isolate := func(m *member) { board.isolate(m.Name); h.awaitProgress(t); board.isolate("") }
	random := rand.New(rand.NewPCG(*chaosSeed, math.MaxUint64))
	follower := func() *member { return r.others(r.leader())[random.IntN(2)] }
	faults := []func(){
		func() { kill(r.leader()) }, func() { pause(r.leader()) }, func() { isolate(r.leader()) },
		func() { kill(follower()) }, func() { pause(follower()) }, func() { isolate(follower()) },
		func() {
			for _, act := range []func(*member){(*member).Kill, revive} {
				for _, m := range r.servers {
					act(m)
				}
			}
		},
	}
	for range *chaosRounds {
		for _, i := range random.Perm(len(faults)) {
			h.awaitProgress(t)
			faults[i]()
		}
	}
	h.awaitProgress(t)
	stop()
	clients.Wait()
	for _, register := range registers {
		eventually(t, func() error {
			_, _, err := h.read(t.Context(), 0, r.leader().API, register)
			return err
		})
	}

	t.Logf("seed %d: %d operations answered, %d of them swaps; %d writes of unknown outcome", *chaosSeed, len(h.known), h.swaps, len(h.unknown))
	if result, info := porcupine.CheckOperationsVerbose(registerModel, h.settle(), patience); result != porcupine.Ok {
		picture := filepath.Join(os.TempDir(), fmt.Sprintf("muster-history-%d.html", os.Getpid()))
		t.Errorf("the history is %s; see %s (%v)", result, picture, porcupine.VisualizePath(registerModel, info, picture))
	}
}
