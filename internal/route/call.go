package route

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// ErrNoAnswer marks a call that a node may or may not have acted on.
var ErrNoAnswer = errors.New("the node did not answer")

// Outlive lets a handler finish work of several steps after its caller has hung up.
func (r *Request) Outlive() { r.Request = r.WithContext(context.WithoutCancel(r.Context())) }

// CallNode has the leader ask one of its nodes for something on its own behalf, and returns the reply's body.
// The call must be safe to repeat: a node that is ready and has no link is on its way, as after an election.
func (r *Request) CallNode(id model.ID, path string, body any) (io.ReadCloser, error) {
	ctx := r.Context()
	data, err := json.Marshal(body, model.JSON)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(cluster.ElectionPatience); ; time.Sleep(100 * time.Millisecond) {
		if node := store.Nodes.Get(r.State(), id); node == nil || node.Status != model.NodeReady {
			return nil, model.Unavailablef("%w: %s is down or gone", ErrNoAnswer, id.Short())
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+id.String()+path, bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		reply, err := r.router.ToNode.RoundTrip(request)
		if err == nil {
			return bodyOf(reply)
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return nil, model.Unavailablef("%w: %w", ErrNoAnswer, err)
		}
	}
}

func bodyOf(reply *http.Response) (io.ReadCloser, error) {
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<16)) // what came of it will do
	if reply.StatusCode == http.StatusNotFound {
		return nil, model.NotFoundf("%s", text)
	}
	return nil, model.Conflictf("%s", text)
}
