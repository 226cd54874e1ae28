package consulapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const (
	maxTxnOps = 128

	txnPath = "/v1/txn"
	// staleTxnPath takes only reads, and needs no leader.
	staleTxnPath = "/v1/internal/txn"
)

func (a *API) txnRoutes() []route.Route {
	return []route.Route{
		{Put: txnPath, Allow: filtered, Do: a.transact},
		{Put: staleTxnPath, At: route.AnyServer, Allow: filtered, Do: a.transact},
	}
}

// divertStaleTxn looks into the body, since only that tells whether a transaction can do without a leader.
func (a *API) divertStaleTxn(r *http.Request) {
	if r.URL.Path != txnPath {
		return
	}
	if query := r.URL.Query(); !query.Has("stale") || query.Get("stale") == "false" || query.Has("max_stale") {
		return
	}
	var text bytes.Buffer
	var ops []txnOp
	err := json.UnmarshalRead(io.TeeReader(io.LimitReader(r.Body, int64(a.Config.Discovery.TxnMaxReqLen)), &text), &ops, model.JSON)
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&text, r.Body), r.Body}
	if err == nil && !slices.ContainsFunc(ops, func(asked txnOp) bool {
		op, err := asked.compile()
		return err != nil || op.Writes()
	}) {
		r.URL.Path = staleTxnPath
	}
}

// A txnOp has one of its fields.
type txnOp struct {
	KV      *txnKVOp
	Node    *txnNodeOp
	Service *txnServiceOp
	Check   *txnCheckOp
	Session *struct {
		Verb    store.Verb
		Session struct{ ID model.ID }
	}
}

type txnKVOp struct{ store.KVOp }

// UnmarshalJSON refuses what it does not know, or a misspelt Value would empty the key.
func (op *txnKVOp) UnmarshalJSON(text []byte) error {
	var fields struct {
		store.KVOp
		Namespace, Partition string
	}
	err := json.Unmarshal(text, &fields, model.JSON, json.RejectUnknownMembers(true))
	if op.KVOp = fields.KVOp; cmp.Or(fields.Namespace, "default") != "default" || cmp.Or(fields.Partition, "default") != "default" {
		return errors.New("muster has only the default Namespace and Partition")
	}
	return err
}

type txnReply struct {
	Results []txnResult
	Errors  store.TxnErrors
}

func (a *API) transact(r *route.Request) (any, error) {
	asked, err := a.readTxn(r)
	if err != nil {
		return nil, err
	}
	txn := new(store.Transact)
	var failures store.TxnErrors
	for i := range asked {
		op, err := asked[i].compile()
		if err == nil {
			err = allowTxnOp(grant(r), r.State(), op)
		}
		if txn.Ops = append(txn.Ops, op); err != nil {
			failures = append(failures, store.TxnError{OpIndex: i, What: err.Error()})
		}
	}
	switch stale := r.URL.Path == staleTxnPath; {
	case failures != nil:
		err = failures
	case txn.Writes() && stale:
		err = model.Invalidf("a transaction that writes goes to %s", txnPath)
	case txn.Writes():
		_, err = r.Write(txn)
	case stale && store.Cluster.Get(r.State()) == nil: // a server that has applied nothing would claim that all is gone
		err = cluster.ErrNoLeader
	default:
		if !stale {
			err = r.Confirm()
		}
		if err == nil {
			_, err = route.Block(r, func(_ *route.Request, s *store.Snapshot) (struct{}, error) {
				txn.Results = nil
				return struct{}{}, txn.Read(s)
			})
		}
	}
	if failures, ok := errors.AsType[store.TxnErrors](err); ok {
		return route.Status{Code: http.StatusConflict, Reply: txnReply{Errors: failures}}, nil
	}
	reply := txnReply{Results: []txnResult{}}
	for _, result := range readable(r, txn.Results, func(result store.TxnResult) bool { return maySeeResult(grant(r), result) }) {
		reply.Results = append(reply.Results, txnResultView(r, result))
	}
	return reply, err
}

func (a *API) readTxn(r *route.Request) (ops []txnOp, _ error) {
	limits := &a.Config.Discovery
	body, err := limitedBody(r, max(limits.TxnMaxReqLen, limits.KVMaxValueSize), "txn_max_req_len")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, &ops, model.JSON); err != nil {
		return nil, model.Invalidf("Failed to parse body: %w", err)
	}
	if len(ops) > maxTxnOps {
		return nil, tooLarge(fmt.Sprintf("Transaction contains too many operations (%d > %d)", len(ops), maxTxnOps))
	}
	for _, op := range ops {
		if op.KV != nil && len(op.KV.Value) > limits.KVMaxValueSize {
			return nil, tooLarge(fmt.Sprintf("Value for key %q is too large (%d > %d bytes)", op.KV.Key, len(op.KV.Value), limits.KVMaxValueSize))
		}
	}
	return ops, nil
}

func (op *txnOp) compile() (store.TxnOp, error) {
	switch *op {
	case txnOp{}:
	case txnOp{KV: op.KV}:
		return store.TxnOp{KV: &op.KV.KVOp}, nil
	case txnOp{Node: op.Node}:
		return op.Node.compile()
	case txnOp{Service: op.Service}:
		return op.Service.compile()
	case txnOp{Check: op.Check}:
		return op.Check.compile()
	case txnOp{Session: op.Session}:
		return store.TxnOp{Verb: op.Session.Verb, Session: &op.Session.Session.ID}, nil
	}
	return store.TxnOp{}, errors.New("an operation takes one of KV, Node, Service, Check and Session")
}

// allowTxnOp refuses a write or a test that the grant does not reach. What is only fetched is filtered afterwards.
func allowTxnOp(g *consulacl.Grant, s *store.Snapshot, op store.TxnOp) error {
	switch kv := op.KV; {
	case kv != nil && kv.Verb.Writes():
		return mayWriteKeys(g, kv.Key, kv.Verb == store.DeleteTree)
	case kv != nil && kv.Verb == store.Get && !g.May(consulacl.Read, consulacl.Key, kv.Key):
		kv.Verb = store.GetOrEmpty // or a failure would tell that the key does not exist
	case kv != nil && kv.Verb != store.Get && kv.Verb != store.GetOrEmpty && kv.Verb != store.GetTree:
		return g.Require(consulacl.Read, consulacl.Key, kv.Key)
	case op.Session != nil:
		if session := store.Sessions.Get(s, *op.Session); session != nil {
			return g.Require(consulacl.Write, consulacl.Session, session.Node)
		}
	case op.Writes():
		return allowCatalogOp(g, s, op)
	}
	return nil
}

func maySeeResult(g *consulacl.Grant, result store.TxnResult) bool {
	switch {
	case result.KV != nil:
		return g.May(consulacl.Read, consulacl.Key, result.KV.Key)
	case result.Node != nil:
		return g.May(consulacl.Read, consulacl.Node, result.Node.Name)
	case result.Service != nil:
		return g.May(consulacl.Read, consulacl.Service, result.Service.Name)
	case result.Check.ServiceID != "":
		return g.May(consulacl.Read, consulacl.Service, result.Check.ServiceName)
	}
	return g.May(consulacl.Read, consulacl.Node, result.Check.Node)
}
