package ui

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/consulacl"
)

// An entry of the menu is shown to those who would find something there. Key follows `g` to go there.
type entry struct {
	Group, Label, Icon, Key, Path string
	Shown                         bool
	Current                       bool
}

func (v *visit) entries() []entry {
	jobs, nodes := v.May(nomad("GET /v1/jobs?namespace=*")), v.May(nodesCall())
	allocs := v.May(nomad("GET /v1/allocations?namespace=*"))
	all := []entry{
		{Label: "Overview", Icon: "layout-dashboard", Key: "o", Path: "/ui/", Shown: jobs || nodes},
		{Group: "Work", Label: "Jobs", Icon: "boxes", Key: "j", Path: "/ui/jobs", Shown: jobs},
		{Group: "Work", Label: "Allocations", Icon: "box", Key: "a", Path: "/ui/allocations", Shown: allocs},
		{Group: "Work", Label: "Evaluations", Icon: "circle-check", Key: "e", Path: "/ui/evaluations", Shown: v.May(nomad("GET /v1/evaluations?namespace=*"))},
		{Group: "Work", Label: "Variables", Icon: "braces", Key: "v", Path: "/ui/variables", Shown: v.seesVariables()},
		{Group: "Work", Label: "Namespaces", Icon: "users", Key: "m", Path: "/ui/namespaces", Shown: v.seesNamespaces()},
		{Group: "Discovery", Label: "Services", Icon: "waypoints", Key: "s", Path: "/ui/services", Shown: v.seesServices()},
		{Group: "Discovery", Label: "Catalog nodes", Icon: "globe", Key: "c", Path: "/ui/catalog", Shown: v.seesCatalog()},
		{Group: "Discovery", Label: "Intentions", Icon: "arrow-right-left", Key: "i", Path: "/ui/intentions", Shown: mayReadIntentions(v) == nil},
		{Group: "Discovery", Label: "Key/value", Icon: "database", Key: "k", Path: "/ui/kv", Shown: v.Consul.MayAny(consulacl.Read, consulacl.Key)},
		{Group: "Cluster", Label: "Nodes", Icon: "server", Key: "n", Path: "/ui/clients", Shown: nodes},
		{Group: "Cluster", Label: "Pools", Icon: "layers", Key: "p", Path: "/ui/pools", Shown: v.Grant.AnyPool(acl.PoolRead)},
		{Group: "Cluster", Label: "Servers", Icon: "scroll-text", Key: "r", Path: "/ui/servers", Shown: v.seesServers()},
		{Group: "Cluster", Label: "Access", Icon: "shield", Key: "t", Path: accessPath, Shown: v.administers(nomadFace) || v.administers(consulFace)},
	}
	return slices.DeleteFunc(all, func(e entry) bool { return !e.Shown })
}

// A menu is all that stands beside a page.
type menu struct {
	Groups  [][]entry
	Regions []link
	// User is the token's name, or "" for nobody. Guarded says that there are tokens.
	User    string
	Guarded bool
}

func (v *visit) menu() menu {
	m := menu{Guarded: v.guarded()}
	if held := v.heldTokens(); len(held) > 0 {
		m.User = held[0].Name
	}
	for _, e := range v.entries() {
		e.Current = v.URL.Path == e.Path || strings.HasPrefix(v.URL.Path, e.Path+"/")
		if last := len(m.Groups) - 1; last >= 0 && m.Groups[last][0].Group == e.Group {
			m.Groups[last] = append(m.Groups[last], e)
		} else {
			m.Groups = append(m.Groups, []entry{e})
		}
	}
	if regions := v.Regions(); len(regions) > 1 {
		for _, region := range regions {
			m.Regions = append(m.Regions, link{region, "/ui/?region=" + escape(region), region == v.Region()})
		}
	}
	return m
}
