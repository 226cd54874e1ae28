package cluster

import (
	"context"

	"github.com/hashicorp/raft"
)

// A pipeline is Raft's, made to close at the first refusal. Raft stops taking answers then, but may send
// twice more before it notices, and would wait for ever: the follower would get nothing, and the server never stop.
type pipeline struct {
	raft.AppendPipeline
	answers chan raft.AppendFuture
	end     context.CancelFunc
}

func (w *wire) AppendEntriesPipeline(id raft.ServerID, to raft.ServerAddress) (raft.AppendPipeline, error) {
	inner, err := w.NetworkTransport.AppendEntriesPipeline(id, to)
	if err != nil {
		return nil, err
	}
	open, end := context.WithCancel(context.Background())
	p := &pipeline{inner, make(chan raft.AppendFuture), end}
	go p.relay(open)
	return p, nil
}

func (p *pipeline) relay(open context.Context) {
	for accepted := true; accepted; {
		select {
		case answer := <-p.AppendPipeline.Consumer():
			accepted = answer.Response().Success
			select {
			case p.answers <- answer:
			case <-open.Done():
			}
		case <-open.Done():
			return
		}
	}
	_ = p.Close() // always nil
}

func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

func (p *pipeline) Close() error {
	p.end()
	return p.AppendPipeline.Close()
}
