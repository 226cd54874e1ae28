package cluster

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/transport"
)

// A loop is a stream layer that leads back to itself.
type loop struct{ *transport.Queue }

func (l loop) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	return l.Queue.Dial(context.Background(), "")
}

func TestPipelineWhoseAnswersAreNoLongerTakenRefusesMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &wire{NetworkTransport: raft.NewNetworkTransportWithLogger(loop{transport.NewQueue(&net.TCPAddr{})}, 1, time.Second, hclog.NewNullLogger())}
		defer w.Close()
		go func() {
			for {
				select {
				case request := <-w.Consumer():
					request.Respond(&raft.AppendEntriesResponse{Success: false}, nil)
				case <-t.Context().Done():
					return
				}
			}
		}()
		p, err := w.AppendEntriesPipeline("b", "b")
		ok(t, err)
		defer p.Close()
		go func() { <-p.Consumer() }() // Raft takes the first refusal and no more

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
