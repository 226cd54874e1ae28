package cluster

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/transport"
)

// openAtFormat starts a server that claims a format level, which no build of the binary can be made to do.
func openAtFormat(t *testing.T, name string, expect, format int, join *Cluster) *Cluster {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mux := transport.NewMux(listener, nil, transport.Admission{})
	c, err := Open(Config{
		Dir: t.TempDir(), Address: listener.Addr().String(), Multiplier: 10, Logger: slog.New(slog.DiscardHandler),
		Listener: mux.Listener(transport.Raft), StatusListener: mux.Listener(transport.Status), Dial: (*transport.Credentials)(nil).Dial,
		Gossip: gossip.Config{Name: name, BindIP: "127.0.0.1", Advertise: "127.0.0.1", Self: gossip.Profile{Region: "r", Expect: expect, Format: format}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = mux.Close(), c.Close() })
	c.Lead(Duties{Prepare: func(ctx context.Context, log store.Writer) error {
		_, err := log.Write(ctx, &store.Found{Autopilot: model.AutopilotConfig{ServerStabilizationTime: time.Hour}})
		return err
	}})
	if join != nil {
		self := join.Gossip.Self()
		if _, err := c.Gossip.Join([]string{(&net.TCPAddr{IP: self.Addr, Port: int(self.Port)}).String()}); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestFormatRisesOnlyWhenEveryServerCanFollow(t *testing.T) {
	leader := openAtFormat(t, "new", 1, 2, nil)
	awaitPeers := func(count int) {
		for len(leader.Peers()) != count {
			select {
			case <-leader.PeersChanged():
			case <-time.After(time.Minute):
				t.Fatalf("the peers are %v", leader.Peers())
			}
		}
	}
	level := func() int { return store.Cluster.Get(leader.Store.Snapshot()).FormatLevel }
	old := openAtFormat(t, "old", 0, 1, leader)
	awaitPeers(2)
	if err := leader.requireFormat(t.Context(), 2); err == nil || !strings.Contains(err.Error(), "server old.r") || level() != 1 {
		t.Fatalf("with an old server the level is %d: %v", level(), err)
	}

	if err := old.Gossip.Leave(); err != nil {
		t.Fatal(err)
	}
	awaitPeers(1)
	if err := leader.requireFormat(t.Context(), 2); err != nil || level() != 2 {
		t.Fatalf("without it the level is %d: %v", level(), err)
	}

	late := openAtFormat(t, "late", 0, 1, leader)
	if err := leader.pilot.Load().admit(t.Context(), late.Gossip.Self()); err == nil || len(leader.Peers()) != 1 {
		t.Fatalf("an old server was added afterwards: %v", err)
	}
}
