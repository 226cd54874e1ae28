package ui

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func variablePages() []page {
	return []page{
		{Path: "/ui/variables", Allow: onlyIf((*visit).seesVariables), Show: show("variables", listVariables)},
		{Path: "/ui/variables/new", Allow: onlyIf((*visit).writesVariables), Show: show("variable-editor", newVariable)},
		{Path: "/ui/variables/var/{name...}", Allow: anybody, Show: showVariable},
		{Path: "/ui/variables/path/{name...}", Allow: anybody, Show: func(v *visit) (view, error) { // Nomad's page of a folder
			return view{}, movedTo("/ui/variables?q=" + escape(v.PathValue("name")))
		}},
	}
}

func variableURL(key model.VariableKey) string {
	return "/ui/variables/var/" + pathOf(key.Path+"@"+key.Namespace)
}

func variableCall(method string, key model.VariableKey) call {
	return nomad(method+" /v1/var/%s?namespace=%s", key.Path, key.Namespace)
}

func (v *visit) seesVariables() bool   { return v.Grant.AnyVariable(acl.VarList | acl.VarWrite) }
func (v *visit) writesVariables() bool { return v.Grant.AnyVariable(acl.VarWrite) }

func (v *visit) mayOnVariable(key model.VariableKey, capability acl.Capability) bool {
	return v.Grant.Variable(key.Namespace, key.Path, capability)
}

type variableRow struct {
	*model.Variable
	Link link // with no URL if the user may only list it
}

func listVariables(v *visit) (listing[variableRow], error) {
	if v.Head.Title = "Variables"; v.writesVariables() {
		v.offer(button{Label: "New variable", Icon: "plus", Primary: true, Link: "/ui/variables/new", Call: nomad("GET /v1/vars")})
	}
	f := v.filters("Filter by path")
	inNamespace := v.choose(f, "namespace", "All namespaces", v.namespaces()...)
	found := slices.DeleteFunc(slices.Collect(store.Variables.All(v.State)), func(one *model.Variable) bool {
		return !inNamespace(one.Namespace) || !f.match(one.Path) || !v.mayOnVariable(one.Key(), acl.VarList)
	})
	return list(v, f, found, func(one *model.Variable) variableRow {
		row := variableRow{one, link{Label: one.Path}}
		if v.mayOnVariable(one.Key(), acl.VarRead) {
			row.Link.URL = variableURL(one.Key())
		}
		return row
	}, empty{
		Icon: "braces", Title: "No variables yet", Text: "A variable holds secrets and settings, encrypted. A job's tasks may read the one at nomad/jobs/JOB.",
		Command: "muster var put nomad/jobs/web password=secret",
	}), nil
}

// An openVariable is one as the API gives it, decrypted.
type openVariable struct {
	model.VariableKey
	ModifyTime  int64
	ModifyIndex uint64
	Items       map[string]string
}

func (o openVariable) Changed() model.Instant { return model.Instant(o.ModifyTime) }

// showVariable reads PATH@NAMESPACE, and after that perhaps /edit.
func showVariable(v *visit) (view, error) {
	path, rest, _ := strings.Cut(v.nameIn("name"), "@")
	namespace, editing := strings.CutSuffix(rest, "/edit")
	key := model.VariableKey{Namespace: cmp.Or(namespace, v.Namespace()), Path: path}
	if err := v.Check(variableCall("GET", key)); err != nil {
		return view{}, err
	}
	stored := store.Variables.Get(v.State, key)
	if stored == nil {
		return view{}, model.NotFoundf("The namespace %s has no variable %s.", key.Namespace, key.Path)
	}
	var open openVariable
	if err := v.Ask(variableCall("GET", key), nil, &open); err != nil {
		return view{}, err
	}
	v.Head = head{Crumbs: []link{{Label: "Variables", URL: "/ui/variables"}}, Title: key.Path}
	if stored.Lock != nil { // so only its holder can change it
		v.Head.Mark = mark{warn, "locked"}
	}
	switch mayWrite := v.mayOnVariable(key, acl.VarWrite); {
	case editing && !mayWrite:
		return view{}, model.ErrForbidden
	case editing:
		return view{"variable-editor", variableEditor{openVariable: open, Back: variableURL(key)}}, nil
	case stored.Lock == nil:
		v.offerVariableActions(key, mayWrite)
	}
	return view{"variable", v.reveal(open)}, nil
}

func (v *visit) offerVariableActions(key model.VariableKey, mayWrite bool) {
	if mayWrite {
		v.offer(button{Label: "Edit", Icon: "pencil", Link: variableURL(key) + "/edit", Call: variableCall("PUT", key)})
	}
	v.offer(button{
		Label: "Delete", Icon: "trash", Danger: true, Call: variableCall("DELETE", key), Done: "Deleted " + key.Path, Then: "/ui/variables",
		Confirm: fmt.Sprintf("This deletes %s and all its items for good.", key.Path),
	})
}

type variableOverview struct {
	openVariable
	Rows []itemRow
	All  link
}

// An itemRow has its value only if the address asks for that, so a page holds no secret that is not in view.
type itemRow struct {
	Name, Value string
	Shown       bool
	Toggle      string
}

func (v *visit) reveal(open openVariable) variableOverview {
	o, all, hide := variableOverview{openVariable: open}, v.Query.Has("all"), v.with("all", "", "show", "")
	if o.All = (link{Label: "Show all", URL: v.with("all", "1", "show", "")}); all {
		o.All = link{Label: "Hide all", URL: hide}
	}
	for _, name := range slices.Sorted(maps.Keys(open.Items)) {
		row := itemRow{Name: name, Toggle: v.with("show", name)}
		if all || slices.Contains(v.Query["show"], name) {
			row = itemRow{name, open.Items[name], true, hide}
		}
		o.Rows = append(o.Rows, row)
	}
	return o
}

func findVariables(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(v.seesVariables(), store.Variables.All(v.State), func(one *model.Variable) (hit, bool) {
		return hit{"braces", one.Path, "variable in " + one.Namespace, variableURL(one.Key())}, f.match(one.Path) && v.mayOnVariable(one.Key(), acl.VarList)
	})
}
