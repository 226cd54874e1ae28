package consulapi

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// Anti-entropy speaks in rows, so that what it compares has not been through a view.
const (
	heldPath   = "/v1/internal/catalog/node/"
	updatePath = "/v1/internal/catalog/update"
)

// readHeld shows all that is on a node to whoever may write the node, and so remove any of it.
func readHeld(r *route.Request, s *store.Snapshot) (*local.Held, error) {
	name := r.PathValue("node")
	held := &local.Held{Whole: grant(r).May(consulacl.Write, consulacl.Node, name), AsOf: s.Index, Checks: catalog.NodeChecks(s, name)}
	held.Node, held.Services = catalog.Node(s, name)
	if held.Node != nil {
		held.Created = held.Node.CreateIndex
	}
	if !held.Whole {
		held.Services = slices.DeleteFunc(held.Services, func(s *model.CatalogService) bool { return !mayReadService(r, s.Name) })
		held.Checks = slices.DeleteFunc(held.Checks, func(c *model.CatalogCheck) bool { return !mayReadCheck(r, c) })
	}
	if held.Node != nil && !mayReadNode(r, held.Node.Name) {
		return &local.Held{Created: held.Created, AsOf: s.Index}, nil
	}
	return held, nil
}

func applyUpdate(r *route.Request, u *local.Update) (index uint64, _ error) {
	if store.CatalogNodes.Get(r.State(), model.Fold(u.Node)) == nil {
		return 0, model.Unavailablef("node %q is not in the catalog yet", u.Node)
	}
	if d := u.Description; d != nil {
		if err := grant(r).Require(consulacl.Write, consulacl.Node, u.Node); err != nil {
			return 0, err
		}
		return r.Write(&store.DescribeNode{Name: u.Node, Meta: d.Meta, TaggedAddresses: d.TaggedAddresses})
	}
	return changeCatalog(r, &store.ChangeCatalog{
		Node: &model.CatalogNode{Name: u.Node}, KeepNode: true,
		Services: u.Services, Checks: u.Checks, DropServices: u.DropServices, DropChecks: u.DropChecks,
	})
}

// Catalog is the servers, as this agent's own registrations reach them.
func (a *API) Catalog() local.Catalog { return remoteCatalog{a} }

type remoteCatalog struct{ api *API }

func (c remoteCatalog) Read(ctx context.Context, token model.Secret, node string, after uint64) (*local.Held, uint64, error) {
	held := new(local.Held)
	index, err := c.api.ask(ctx, token, fmt.Sprintf("%s%s?index=%d", heldPath, url.PathEscape(node), after), nil, held)
	return held, index, err
}

func (c remoteCatalog) Write(ctx context.Context, token model.Secret, update *local.Update) (index uint64, err error) {
	if token == "" {
		token = c.api.AgentTokens.Default()
	}
	_, err = c.api.ask(ctx, token, updatePath, update, &index)
	return index, err
}
