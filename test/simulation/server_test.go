package simulation

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/server"
)

const rpcPort, gossipPort = 4647, 4648

// Short times let a minute hold several lost nodes and collections.
const serverConfig = `
name      = %q
data_dir  = %q
bind_addr = "%s"
server {
  enabled                 = true
  bootstrap_expect        = 3
  raft_multiplier         = %d
  min_heartbeat_ttl       = "2s"
  heartbeat_grace         = "1s"
  failover_heartbeat_ttl  = "4s"
  job_gc_interval         = "7s"
  eval_gc_threshold       = "5s"
  batch_eval_gc_threshold = "5s"
  deployment_gc_threshold = "5s"
  job_gc_threshold        = "1h"
  node_gc_threshold       = "1h"
  server_join {
    retry_join     = ["127.0.1.1", "127.0.1.2", "127.0.1.3"]
    retry_interval = "1s"
  }
}
`

// A serverMachine runs a real server on a real folder.
type serverMachine struct {
	w      *world
	name   string
	ip     netip.Addr
	config string // the file's path

	running atomic.Pointer[server.Server]
	stop    func()
}

func (w *world) addServer(multiplier int) {
	n := len(w.servers) + 1
	m := &serverMachine{w: w, name: fmt.Sprint("s", n), ip: netip.AddrFrom4([4]byte{127, 0, 1, byte(n)})}
	dir := w.t.TempDir()
	m.config = filepath.Join(dir, "server.hcl")
	w.must(os.WriteFile(m.config, fmt.Appendf(nil, serverConfig, m.name, dir, m.ip, multiplier), 0o600))
	w.servers = append(w.servers, m)
}

func (m *serverMachine) String() string      { return m.name }
func (m *serverMachine) address() netip.Addr { return m.ip }
func (m *serverMachine) rpc() string         { return netip.AddrPortFrom(m.ip, rpcPort).String() }

func (m *serverMachine) start() {
	if m.running.Load() != nil {
		return
	}
	cfg, _, err := config.LoadFiles(config.NomadDialect, m.config)
	m.w.must(err)
	cfg.Advertise.RPC = m.rpc()
	p := &process{network: m.w.network, ip: m.ip}
	// A log this short has a server that was away catch up by a snapshot.
	seams := server.Seams{Dial: p.dialRPC, Gossip: newGossiper(p), Compaction: cluster.Compaction{MinBacklog: 48 << 10, TrailingEntries: 8}}
	s, err := seams.Start(cfg, p.listen(rpcPort), nil, m.w.logger(m.name))
	m.w.must(err)
	var following sync.WaitGroup
	following.Go(func() { m.w.checker.follow(m.name, s) })
	m.running.Store(s)
	m.stop = func() {
		p.kill()
		// The others would keep virtual time going for ever.
		defer time.AfterFunc(time.Minute, func() { panic(m.w.t.Name() + ": " + m.name + " does not stop") }).Stop()
		m.w.must(s.Close())
		following.Wait()
	}
}

func (m *serverMachine) crash() {
	if m.running.Swap(nil) != nil {
		m.stop()
	}
}
