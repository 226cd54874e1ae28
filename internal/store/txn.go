package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore TxnResult TxnError TxnErrors
//msgp:replace Verb with:string

var _ = command[*Transact]("txn", Operator)

// A TxnOp is an operation on a key, or a verb with one other subject. A
// subject's ModifyIndex is the one that a compare-and-set expects.
type TxnOp struct {
	KV      *KVOp                 `msg:",omitempty"`
	Verb    Verb                  `msg:",omitempty"`
	Node    *model.CatalogNode    `msg:",omitempty"`
	Service *model.CatalogService `msg:",omitempty"`
	Check   *model.CatalogCheck   `msg:",omitempty"`
	Session *model.ID             `msg:",omitempty"`
}

// Writes reports whether the operation can change anything.
func (op TxnOp) Writes() bool { return op.Verb.Writes() || op.KV != nil && op.KV.Verb.Writes() }

// A TxnResult is one row that an operation read or wrote.
type TxnResult struct {
	KV      *model.KVPair
	Node    *model.CatalogNode
	Service *model.CatalogService
	Check   *model.CatalogCheck
}

// A TxnError is the failure of one operation.
type TxnError struct {
	OpIndex int
	What    string
}

// TxnErrors refuses a transaction.
type TxnErrors []TxnError

func (e TxnErrors) Error() string { return fmt.Sprintf("operation %d: %s", e[0].OpIndex, e[0].What) }

// Transact makes all of its operations, each seeing those before it, or none.
type Transact struct {
	Ops     []TxnOp
	Results []TxnResult `msg:"-"`
}

// Writes reports whether the transaction needs the log.
func (c *Transact) Writes() bool { return slices.ContainsFunc(c.Ops, TxnOp.Writes) }

// Read runs a transaction that does not write.
func (c *Transact) Read(state *Snapshot) error {
	return c.each(func(op TxnOp) ([]TxnResult, error) { return op.read(state) })
}

func (c *Transact) apply(tx *Tx) error {
	return c.each(func(op TxnOp) ([]TxnResult, error) {
		if op.Writes() {
			return op.write(tx)
		}
		return op.read(tx)
	})
}

// each goes on after a failure, so that the caller learns of them all.
func (c *Transact) each(do func(TxnOp) ([]TxnResult, error)) error {
	var failures TxnErrors
	for i, op := range c.Ops {
		results, err := do(op)
		if c.Results = append(c.Results, results...); err != nil {
			failures = append(failures, TxnError{i, err.Error()})
		}
	}
	if failures != nil {
		c.Results = nil
		return failures
	}
	return nil
}

// withoutValue is a pair as it is shown by the verbs that are not there to fetch it.
func withoutValue(pair *model.KVPair) *model.KVPair {
	bare := *pair
	bare.Value = nil
	return &bare
}

func (op TxnOp) read(r table.Reader) (results []TxnResult, err error) {
	if op.KV != nil {
		pairs, err := op.KV.read(r)
		for _, pair := range pairs {
			if op.KV.Verb == CheckIndex || op.KV.Verb == CheckSession {
				pair = withoutValue(pair)
			}
			results = append(results, TxnResult{KV: pair})
		}
		return results, err
	}
	if op.Verb != Get || op.Session != nil {
		return nil, op.unknownVerb()
	}
	found, index := op.find(r)
	if index == 0 {
		return nil, fmt.Errorf("%s doesn't exist", op.subject())
	}
	return []TxnResult{found}, nil
}

func (op TxnOp) write(tx *Tx) ([]TxnResult, error) {
	switch {
	case op.KV != nil:
		pair, err := op.KV.write(tx)
		if pair == nil {
			return nil, err
		}
		return []TxnResult{{KV: withoutValue(pair)}}, nil
	case op.Session != nil && op.Verb == Delete:
		return nil, (&EndSessions{[]model.ID{*op.Session}}).apply(tx)
	case op.Session != nil:
		return nil, op.unknownVerb()
	}
	switch _, index := op.find(tx); {
	case op.Verb == CAS && index != op.expected():
		return nil, fmt.Errorf("failed to set %s, index is stale", op.subject())
	case op.Verb == DeleteCAS && (index == 0 || index != op.expected()):
		return nil, fmt.Errorf("failed to delete %s, index is stale", op.subject())
	case op.Verb == Delete || op.Verb == DeleteCAS:
		return nil, op.deregister(tx)
	case op.Verb != Set && op.Verb != CAS:
		return nil, op.unknownVerb()
	}
	if err := op.register(tx); err != nil {
		return nil, err
	}
	written, _ := op.find(tx)
	return []TxnResult{written}, nil
}

// find returns the catalog's row for the subject, and its ModifyIndex or else 0.
func (op TxnOp) find(r table.Reader) (TxnResult, uint64) {
	switch {
	case op.Node != nil:
		node := CatalogNodes.Get(r, model.Fold(op.Node.Name))
		if op.Verb == Get {
			node = cmp.Or(CatalogNodesByID.First(r, model.Fold(op.Node.ID)), node)
		}
		if node != nil {
			return TxnResult{Node: node}, node.ModifyIndex
		}
	case op.Service != nil:
		if service := CatalogServices.Get(r, model.On(op.Service.Node, op.Service.ID)); service != nil && !service.Job.Hidden() {
			return TxnResult{Service: service}, service.ModifyIndex
		}
	case op.Check != nil:
		if check := CatalogChecks.Get(r, model.On(op.Check.Node, op.Check.ID)); check != nil && !check.Job.Hidden() {
			return TxnResult{Check: check}, check.ModifyIndex
		}
	}
	return TxnResult{}, 0
}

func (op TxnOp) expected() uint64 {
	switch {
	case op.Node != nil:
		return op.Node.ModifyIndex
	case op.Service != nil:
		return op.Service.ModifyIndex
	}
	return op.Check.ModifyIndex
}

func (op TxnOp) register(tx *Tx) error {
	switch {
	case op.Node != nil:
		return (&ChangeCatalog{Node: op.Node}).apply(tx)
	case op.Service != nil:
		return registerService(tx, *op.Service)
	}
	return registerCheck(tx, *op.Check)
}

func (op TxnOp) deregister(tx *Tx) error {
	change := ChangeCatalog{KeepNode: true}
	switch {
	case op.Node != nil:
		return (&DeregisterNode{op.Node.Name}).apply(tx)
	case op.Service != nil:
		change.Node, change.DropServices = &model.CatalogNode{Name: op.Service.Node}, []string{op.Service.ID}
	default:
		change.Node, change.DropChecks = &model.CatalogNode{Name: op.Check.Node}, []string{op.Check.ID}
	}
	return change.apply(tx)
}

func (op TxnOp) subject() string {
	switch {
	case op.Node != nil:
		return fmt.Sprintf("node %q", cmp.Or(op.Node.Name, op.Node.ID))
	case op.Service != nil:
		return fmt.Sprintf("service %q on node %q", op.Service.ID, op.Service.Node)
	case op.Check != nil:
		return fmt.Sprintf("check %q on node %q", op.Check.ID, op.Check.Node)
	}
	return fmt.Sprintf("session %q", op.Session)
}

func (op TxnOp) unknownVerb() error {
	return fmt.Errorf("unknown verb %q for %s", op.Verb, op.subject())
}
