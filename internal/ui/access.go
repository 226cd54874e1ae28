package ui

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// accessPath is Nomad's.
const accessPath, discoveryAccessPath = "/ui/administration", accessPath + "/discovery"

// An aclKind is the tokens, the policies or the roles of one face.
type aclKind struct {
	Face         face
	Noun, Plural string
	named        bool // its name is its ID
	all          func(*store.Snapshot) iter.Seq[aclObject]
	save         func(*submission, aclKind) (outcome, error)
}

// An aclObject is any of them, without a secret.
type aclObject struct {
	ID, Name, Description, Rules string
	Policies, Roles              []string // their IDs
	Services, Nodes              []string // its identities
	Notes                        []string // what the editor keeps, and cannot change
	Management, Global           bool
	Fixed, Permanent             bool // it cannot be changed, or deleted
	Created, Expires             model.Instant
	Index                        uint64
}

func aclKinds() []aclKind { return slices.Concat(schedulerACLs(), discoveryACLs()) }

// objectsOf adapts a table to aclKind.
func objectsOf[Row any](rows iter.Seq[Row], describe func(Row) aclObject) iter.Seq[aclObject] {
	return func(yield func(aclObject) bool) {
		now := model.Now()
		for row := range rows {
			if o := describe(row); (o.Expires == 0 || o.Expires > now) && !yield(o) {
				return
			}
		}
	}
}

func accessPages() []page {
	pages := []page{{Path: accessPath, Allow: anybody, Show: firstOfAccess}}
	for _, k := range aclKinds() {
		mayRead := onlyIf(func(v *visit) bool { return v.administers(k.Face) })
		pages = append(pages, page{Path: k.URL(), Allow: mayRead, Show: show("acl-list", k.list)},
			page{Path: k.newURL(), Allow: like(k.call("PUT", "any")), Show: show("acl-editor", k.blank)},
			page{Path: k.URL() + "/{id}", Allow: mayRead, Show: show("acl-editor", k.read)})
	}
	return pages
}

func accessForms() (forms []form) {
	for _, k := range aclKinds() {
		forms = append(forms, form{k.Form(), func(s *submission) (outcome, error) { return k.save(s, k) }})
	}
	return forms
}

func (k aclKind) base() string {
	if k.Face == consulFace {
		return discoveryAccessPath
	}
	return accessPath
}

func (k aclKind) URL() string                { return k.base() + "/" + k.Plural }
func (k aclKind) newURL() string             { return k.base() + "/new-" + k.Noun }
func (k aclKind) objectURL(id string) string { return k.URL() + "/" + url.PathEscape(id) }
func (k aclKind) Form() string               { return string(k.Face) + "-" + k.Noun }
func (k aclKind) title() string              { return strings.ToUpper(k.Plural[:1]) + k.Plural[1:] }

// call is about one object, or with no ID a new one.
func (k aclKind) call(method, id string) call {
	c := spell(k.Face, method+" /v1/acl/%s/%s", []any{k.Noun, id})
	c.Path = strings.TrimSuffix(c.Path, "/")
	return c
}

// administers reports whether a face has ACLs, and the user may read all of them.
func (v *visit) administers(f face) bool {
	return (f == consulFace || v.Grant.Kind == acl.Management) && v.May(spell(f, "GET /v1/acl/tokens", nil))
}

func firstOfAccess(v *visit) (view, error) {
	for _, k := range aclKinds() {
		if v.administers(k.Face) {
			return view{}, movedTo(k.URL())
		}
	}
	return view{}, model.ErrForbidden
}

// names maps the IDs of another kind of this one's face to their names.
func (k aclKind) names(s *store.Snapshot, noun string) map[string]string {
	names := map[string]string{}
	for _, other := range aclKinds() {
		if other.Face == k.Face && other.Noun == noun {
			for o := range other.all(s) {
				names[o.ID] = o.Name
			}
		}
	}
	return names
}

type aclList struct {
	Kind    aclKind
	Faces   []link
	Objects listing[*aclRow]
}

type aclRow struct {
	aclObject
	URL    string
	Grants []string
	Own    bool
}

// Label stands in for the name of a token that has none.
func (o aclObject) Label() string { return cmp.Or(o.Name, o.Description, o.ID) }

func (v *visit) holds(o aclObject) bool {
	return o.ID == v.Grant.Accessor.String() || o.ID == v.Consul.Accessor
}

func (k aclKind) list(v *visit) (aclList, error) {
	l := aclList{Kind: k}
	v.Head.Title = "Access"
	v.offer(button{Label: "New " + k.Noun, Icon: "plus", Primary: true, Link: k.newURL(), Call: k.call("PUT", "any")})
	for _, other := range aclKinds() {
		if other.Face == k.Face {
			v.tabs(link{Label: other.title(), URL: other.URL()})
		}
		if other.Noun == k.Noun && v.administers(other.Face) {
			l.Faces = append(l.Faces, link{map[face]string{nomadFace: "Jobs and nodes", consulFace: "Discovery"}[other.Face], other.URL(), other.Face == k.Face})
		}
	}
	var rows []*aclRow
	f, policies, roles := v.filters("Filter "+k.Plural), k.names(v.State, "policy"), k.names(v.State, "role")
	for o := range k.all(v.State) {
		row := &aclRow{o, k.objectURL(o.ID), slices.Concat(namesOf(o.Policies, policies, ""), namesOf(o.Roles, roles, "role "),
			namesOf(o.Services, nil, "service "), namesOf(o.Nodes, nil, "node "), o.Notes), k.Noun == "token" && v.holds(o)}
		if f.match(append([]string{o.Name, o.Description, o.ID}, row.Grants...)...) {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b *aclRow) int { return cmp.Or(cmp.Compare(b.Created, a.Created), cmp.Compare(a.Name, b.Name)) })
	l.Objects = list(v, f, rows, itself, empty{Icon: "shield", Title: "No " + k.Plural + " yet", Text: "A policy holds rules, a role holds policies, and a token holds both."})
	return l, nil
}

// namesOf leaves out what has been deleted. Without names, each ID is its own.
func namesOf(ids []string, names map[string]string, prefix string) (found []string) {
	for _, id := range ids {
		if name, ok := names[id]; ok || names == nil {
			found = append(found, prefix+cmp.Or(name, id))
		}
	}
	return found
}

func findPolicies(v *visit, f *filters) iter.Seq[hit] {
	var hits []hit
	for _, k := range aclKinds() {
		if k.Noun != "token" && v.administers(k.Face) {
			hits = slices.AppendSeq(hits, hitsAmong(true, k.all(v.State), func(o aclObject) (hit, bool) {
				return hit{"shield", o.Name, string(k.Face) + " " + k.Noun, k.objectURL(o.ID)}, f.match(o.Name)
			}))
		}
	}
	return slices.Values(hits)
}
