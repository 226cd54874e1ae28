package consulapi

import (
	"cmp"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

type txnNodeOp struct {
	Verb store.Verb
	Node nodeView
}

func (op *txnNodeOp) compile() (store.TxnOp, error) {
	n := &op.Node
	return store.TxnOp{Verb: op.Verb, Node: &model.CatalogNode{
		ID: n.ID, Name: n.Node, Address: n.Address, TaggedAddresses: n.TaggedAddresses, Meta: n.Meta, Locality: n.Locality, Stamp: n.Stamp,
	}}, nil
}

type txnServiceOp struct {
	Verb    store.Verb
	Node    string
	Service serviceRequest
}

func (op *txnServiceOp) compile() (_ store.TxnOp, err error) {
	row := model.CatalogService{ID: cmp.Or(op.Service.ID, op.Service.Service)}
	if registers(op.Verb) {
		row, err = op.Service.Row(op.Service.Service)
	}
	row.Node, row.Stamp = op.Node, op.Service.Stamp
	return store.TxnOp{Verb: op.Verb, Service: &row}, err
}

type txnCheckOp struct {
	Verb  store.Verb
	Check checkRequest
}

func (op *txnCheckOp) compile() (store.TxnOp, error) {
	row, err := op.Check.row()
	row.Stamp = op.Check.Stamp
	return store.TxnOp{Verb: op.Verb, Check: &row}, err
}

func registers(verb store.Verb) bool { return verb == store.Set || verb == store.CAS }

// allowCatalogOp asks what the catalog's own routes would of the same write.
func allowCatalogOp(g *consulacl.Grant, s *store.Snapshot, op store.TxnOp) error {
	change := &store.ChangeCatalog{Node: new(model.CatalogNode), KeepNode: true}
	switch {
	case op.Node != nil:
		if err := g.Require(consulacl.Write, consulacl.Node, op.Node.Name); err != nil || !registers(op.Verb) {
			return err
		}
		change.Node, change.KeepNode = op.Node, false
	case op.Service != nil && registers(op.Verb):
		change.Node.Name, change.Services = op.Service.Node, []model.CatalogService{*op.Service}
	case op.Service != nil:
		change.Node.Name, change.DropServices = op.Service.Node, []string{op.Service.ID}
	case registers(op.Verb):
		change.Node.Name, change.Checks = op.Check.Node, []model.CatalogCheck{*op.Check}
	default:
		change.Node.Name, change.DropChecks = op.Check.Node, []string{op.Check.ID}
	}
	return mayChangeCatalog(g, s, change)
}

type txnResult struct {
	KV      *model.KVPair `json:",omitzero"`
	Node    *nodeView     `json:",omitzero"`
	Service *serviceView  `json:",omitzero"`
	Check   *checkView    `json:",omitzero"`
}

func txnResultView(r *route.Request, result store.TxnResult) txnResult {
	switch {
	case result.Service != nil:
		return txnResult{Service: viewService(result.Service)}
	case result.Check != nil:
		view := viewCheck(result.Check)
		view.ServiceTags = result.Check.ServiceTags // here Consul gives null for none
		return txnResult{Check: view}
	}
	return txnResult{KV: result.KV, Node: viewNode(datacenter(r), result.Node)}
}
