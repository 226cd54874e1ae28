package route

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// namedNode returns the node that a request is for. Nomad's client names it in the query or in the body.
func (router *Router) namedNode(r *Request) (model.ID, error) {
	named := struct{ NodeID string }{r.Query.Get("node_id")}
	if named.NodeID == "" && r.Method != http.MethodGet {
		body, err := r.Bytes()
		if err != nil {
			return model.ID{}, err
		}
		r.rewindBody()
		_ = json.Unmarshal(body, &named, model.JSON) // the handler says what is wrong with it
	}
	switch {
	case named.NodeID != "":
		return model.ParseID(named.NodeID)
	case router.Node.IsZero():
		return model.ID{}, model.Invalidf("this agent is not a client, so the request needs a node_id")
	}
	return router.Node, nil
}

// hopToNode is a server's way to one of its nodes.
func (router *Router) hopToNode(id model.ID) (*hop, error) {
	node := store.Nodes.Get(router.Server.State().Snapshot(), id)
	if node == nil {
		return nil, model.NotFoundf("Unknown node %s", id)
	}
	// A node that is ready and has no link is on its way, as after an election.
	return &hop{via: router.ToNode, host: id.String(), once: node.Status != model.NodeReady}, nil
}
