package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/server"
)

// faults are drawn evenly, so one that is listed twice is twice as likely.
var faults = []func(*world){
	(*world).crashServer, (*world).crashServer, (*world).crashAll, (*world).crashNode, (*world).cutPower,
	(*world).isolateServer, (*world).isolateServer, (*world).isolateNode, (*world).isolateNode, (*world).split, (*world).cutOneWay,
	(*world).degrade, (*world).degrade, (*world).resetConnections, (*world).jumpClock, (*world).jumpClock,
	(*world).handOver, (*world).handOver, (*world).deposeServer, (*world).deposeServer, (*world).failTask, (*world).failTask,
	(*world).restartOne, (*world).restartOne, (*world).restartAll, (*world).restartAll, (*world).restartAll,
	(*world).heal, (*world).heal, (*world).heal, (*world).heal,
}

// victim is the leader more often than not.
func (w *world) victim() *serverMachine {
	m, leader := pick(w.random, w.servers...), w.leader()
	if w.random.IntN(2) == 0 && leader != nil {
		return w.machineOf(leader)
	}
	return m
}

func (w *world) machineOf(s *server.Server) *serverMachine {
	return w.servers[slices.IndexFunc(w.servers, func(m *serverMachine) bool { return m.running.Load() == s })]
}

func (w *world) crash(m machine) {
	w.tell("crash %s", m)
	m.crash()
}

func (w *world) crashServer() { w.crash(w.victim()) }
func (w *world) crashNode()   { w.crash(pick(w.random, w.nodes...)) }

func (w *world) crashAll() {
	for _, m := range w.servers {
		w.crash(m)
	}
	w.restartAll()
}

// cutPower is a crash that nobody is told of.
func (w *world) cutPower() {
	m := w.victim()
	w.isolate(m)
	w.crash(m)
}

func (w *world) restartOne() {
	m := pick(w.random, w.machines()...)
	w.tell("start %s", m)
	m.start()
}

func (w *world) restartAll() {
	w.tell("start all")
	for _, m := range w.machines() {
		m.start()
	}
}

func (w *world) isolateServer() { w.isolate(w.victim()) }
func (w *world) isolateNode()   { w.isolate(pick(w.random, w.nodes...)) }

// deposeServer cuts one off from the other servers alone, so that nodes still reach it.
func (w *world) deposeServer() { w.depose(w.victim()) }

func (w *world) depose(m *serverMachine) {
	w.tell("cut %s off from the other servers", m)
	for _, other := range w.servers {
		w.setRoute(m, other, route{cut: true})
		w.setRoute(other, m, route{cut: true})
	}
}

// split puts a server and a node on one side.
func (w *world) split() { w.isolate(w.victim(), pick(w.random, w.nodes...)) }

func (w *world) isolate(side ...machine) {
	w.tell("isolate %s", side)
	for _, other := range w.machines() {
		for _, m := range side {
			if !slices.Contains(side, other) {
				w.setRoute(m, other, route{cut: true})
				w.setRoute(other, m, route{cut: true})
			}
		}
	}
}

func (w *world) setRoute(from, to machine, r route) {
	w.network.reroute(func(routes map[way]route) { routes[way{from.address(), to.address()}] = r })
}

func (w *world) cutOneWay() {
	from, to := machine(w.victim()), pick(w.random, w.machines()...)
	if w.random.IntN(2) == 0 {
		from, to = to, from
	}
	w.tell("cut the way from %s to %s", from, to)
	w.setRoute(from, to, route{cut: true})
}

func (w *world) degrade() {
	m := pick[machine](w.random, w.victim(), pick(w.random, w.nodes...))
	r := route{loss: w.random.Float64() / 3, delay: w.upTo(pick(w.random, 50*time.Millisecond, 300*time.Millisecond, 2*time.Second))}
	w.tell("%s loses %.0f%% and is late by up to %v", m, 100*r.loss, r.delay.Round(time.Millisecond))
	for _, other := range w.machines() {
		w.setRoute(m, other, r)
		w.setRoute(other, m, r)
	}
}

func (w *world) resetConnections() {
	m := pick(w.random, w.machines()...)
	w.tell("reset the connections of %s", m)
	w.network.reset(m.address())
}

func (w *world) heal() {
	w.tell("heal the network")
	w.network.reroute(func(routes map[way]route) { clear(routes) })
}

// jumpClock goes back by little, since what waits for a time of day then waits that much longer.
func (w *world) jumpClock() {
	w.jump(w.upTo(pick(w.random, time.Minute, 30*time.Hour)) - 20*time.Second)
}

func (w *world) jump(by time.Duration) {
	w.tell("the clock jumps by %v", by.Round(time.Millisecond))
	w.skew += by
	model.SkewClock(w.skew)
}

// handOver favours the first server, which in some seeds is the slowest to notice that it has been replaced.
func (w *world) handOver() {
	m := pick(w.random, w.servers[0], pick(w.random, w.servers...))
	w.tell("hand the leadership to %s", m)
	w.users.Go(func() { w.handTo(m) })
}

func (w *world) handTo(m *serverMachine) {
	_ = w.request(func(ctx context.Context, s *server.Server) error { // it may well fail
		peer, err := s.FindPeer("", m.rpc())
		if err != nil || peer.Leader {
			return err
		}
		return s.TransferLeadership(ctx, peer)
	})
}

func (w *world) failTask() {
	m := pick(w.random, w.nodes...)
	w.tell("a task fails on %s", m)
	m.failTask()
}
