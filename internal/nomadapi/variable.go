package nomadapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/variables"
)

func (a *API) variableRoutes() []route.Route {
	const path = "/v1/var/{path...}"
	return []route.Route{
		{Get: "/v1/vars", Allow: filtered, Do: variableList.Serve},
		{Get: path, Allow: onVariable(acl.VarRead), Do: route.Read(a.readVariable)},
		{Put: path, Allow: filtered, Do: route.With(a.writeVariable)}, // its body may name the namespace
		{Delete: path, Allow: onVariable(acl.VarDestroy), Do: route.Do(a.deleteVariable)},
	}
}

func variableKey(r *route.Request) model.VariableKey {
	return model.VariableKey{Namespace: r.Namespace(), Path: r.PathValue("path")}
}

func requireOnVariable(r *route.Request, key model.VariableKey, capability acl.Capability) error {
	return require(grant(r).Variable(key.Namespace, key.Path, capability))
}

func onVariable(capability acl.Capability) route.Gate {
	return when(func(r *route.Request, g *acl.Grant) bool {
		return g.Variable(r.Namespace(), r.PathValue("path"), capability)
	})
}

type variableView struct {
	Namespace, Path        string
	CreateTime, ModifyTime int64
	model.Stamp
	Items model.VariableItems `json:",omitempty"`
	Lock  *api.VariableLock   `json:",omitempty"`
}

// viewVariable leaves out the items. Whoever sees a lock's ID can act as its holder.
func viewVariable(v *model.Variable, withLock bool) *variableView {
	view := &variableView{Namespace: v.Namespace, Path: v.Path, CreateTime: int64(v.CreateTime), ModifyTime: int64(v.ModifyTime), Stamp: v.Stamp}
	if v.Lock != nil && withLock {
		view.Lock = &api.VariableLock{ID: v.Lock.ID.String(), TTL: v.Lock.TTL.String(), LockDelay: v.Lock.LockDelay.String()}
	}
	return view
}

var variableList = route.List[*model.Variable, *variableView]{
	From: route.ByPath(store.Variables),
	Keep: func(r *route.Request) func(*model.Variable) bool {
		prefix, may := r.Query.Get("prefix"), grant(r)
		return func(v *model.Variable) bool {
			return strings.HasPrefix(v.Path, prefix) && may.Variable(v.Namespace, v.Path, acl.VarList)
		}
	},
	View: func(r *route.Request, _ *store.Snapshot) (func(*model.Variable) *variableView, error) {
		withLocks := grant(r).IsManagement()
		return func(v *model.Variable) *variableView { return viewVariable(v, withLocks) }, nil
	},
}

func (a *API) readVariable(r *route.Request, s *store.Snapshot) (view *variableView, err error) {
	key := variableKey(r)
	if key.Path == "" {
		return nil, key.Validate()
	}
	v := store.Variables.Get(s, key)
	if v == nil {
		return nil, model.NotFoundf("variable not found")
	}
	view = viewVariable(v, grant(r).IsManagement())
	r.Aside(func() { view.Items, err = variables.Items(r.Context(), a.Keys, s, v) }) // the key may be in Vault
	return view, err
}

func (a *API) writeVariable(r *route.Request, body *api.Variable) (any, error) {
	key := variableKey(r)
	key.Namespace = cmp.Or(body.Namespace, key.Namespace)
	if err := requireOnVariable(r, key, acl.VarWrite); err != nil {
		return nil, err
	}
	if operate, err := a.lockOperation(r); err != nil {
		return nil, err
	} else if operate != nil {
		return operate(r, key, body)
	}
	if len(body.Items) == 0 {
		return nil, model.Invalidf("variable missing required Items object")
	}
	put := &store.PutVariable{Key: key}
	var errCAS, errHolder error
	put.CAS, errCAS = checkIndex(r)
	if body.LockID() != "" {
		put.Holder, errHolder = holder(body)
	}
	if err := cmp.Or(errCAS, errHolder); err != nil {
		return nil, err
	}
	if err := variables.Put(r.Context(), a.Keys, requestLog{r}, put, model.VariableItems(body.Items)); err != nil {
		return nil, err
	}
	if put.Outcome.Conflict {
		return a.conflict(r, key, put.Outcome.Variable, put.Holder), nil
	}
	view := viewVariable(put.Outcome.Variable, true)
	view.Items = model.VariableItems(body.Items)
	return view, nil
}

func (a *API) deleteVariable(r *route.Request) (any, error) {
	cas, err := checkIndex(r)
	key := variableKey(r)
	if err := cmp.Or(key.Validate(), err); err != nil {
		return nil, err
	}
	remove := &store.DeleteVariable{Key: key, CAS: cas}
	if _, err := r.Write(remove); err != nil {
		return nil, err
	}
	if remove.Outcome.Conflict {
		return a.conflict(r, key, remove.Outcome.Variable, model.ID{}), nil
	}
	return http.HandlerFunc(noContent), nil
}

// checkIndex reads the index of a compare-and-set, which is nil if the request is not one.
func checkIndex(r *route.Request) (*uint64, error) {
	if r.Query.Get("cas") == "" {
		return nil, nil
	}
	index, err := r.Uint("cas")
	return &index, err
}

// conflict answers 409 with the variable that is in the way, as far as the caller may see it.
// One that does not exist, or that another has locked, shows only its name.
func (a *API) conflict(r *route.Request, key model.VariableKey, v *model.Variable, holder model.ID) route.Status {
	view := &variableView{Namespace: key.Namespace, Path: key.Path}
	if v != nil && v.LockID() == holder {
		view = a.viewReadable(r, v)
	}
	return route.Status{Code: http.StatusConflict, Reply: view}
}

// viewReadable shows a writer the variable and its lock, and the items if it may read them.
func (a *API) viewReadable(r *route.Request, v *model.Variable) *variableView {
	view := viewVariable(v, true)
	if requireOnVariable(r, v.Key(), acl.VarRead) == nil {
		// The outcome of the write is the answer, and must arrive even if the items are lost.
		view.Items, _ = variables.Items(r.Context(), a.Keys, r.State(), v)
	}
	return view
}
