package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/transport"
)

// A muteStream leads to a server that takes everything and never answers.
type muteStream struct{ *transport.Queue }

func (muteStream) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	return near, nil
}

func TestPipelineWhoseAnswersAreNoLongerTakenRefusesMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &wire{NetworkTransport: raft.NewNetworkTransportWithLogger(muteStream{transport.NewQueue(&net.TCPAddr{})}, 1, time.Second, hclog.NewNullLogger())}
		defer w.Close()
		p, err := w.AppendEntriesPipeline("b", "b")
		ok(t, err)
		defer p.Close()
		go func() { <-p.Consumer() }() // Raft takes the first failure and no more

		sending, stopped := context.WithTimeout(t.Context(), time.Hour)
		defer stopped()
		go func() {
			defer stopped()
			for err == nil {
				_, err = p.AppendEntries(new(raft.AppendEntriesRequest), new(raft.AppendEntriesResponse))
			}
		}()
		if <-sending.Done(); errors.Is(sending.Err(), context.DeadlineExceeded) {
			t.Fatal("the sender is stuck")
		}
	})
}
