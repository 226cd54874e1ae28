package route

import "github.com/muster/muster/internal/model"

// namedAgent finds the way to the agent that a request names, or else the destination that comes to the same.
func (router *Router) namedAgent(r *Request) (Destination, *hop, error) {
	node, server, region := r.Query.Get("node_id"), r.Query.Get("server_id"), r.Query.Get("region")
	switch {
	case node != "" && server != "":
		return Local, nil, model.Invalidf("Cannot target node and server simultaneously")
	case node != "":
		return NamedNode, nil, nil
	case server == "":
		return Local, nil, nil
	case server == "leader":
		return Leader, nil, nil
	case router.Server == nil, region != "" && region != router.Region:
		return AnyServer, nil, nil // which will know it
	}
	address, self, err := router.Server.Locate(server)
	if err != nil || self {
		return Local, nil, err
	}
	return Local, &hop{via: router.ToServer, host: address, once: true}, nil
}
