package ui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

type aclEditor struct {
	aclObject
	Kind                   aclKind
	PolicyBoxes, RoleBoxes []*box
}

// A box offers a policy or a role.
type box struct {
	Field, ID, Name string
	Checked         bool
}

func (k aclKind) editor(v *visit, o aclObject, title string) aclEditor {
	v.Head.Crumbs, v.Head.Title = []link{{Label: k.title(), URL: k.URL()}}, title
	boxes := func(noun string, chosen []string) (all []*box) {
		names := k.names(v.State, noun)
		for _, id := range chosen {
			if names[id] == "" && k.Form() == "nomad-token" && noun == "policy" { // which may name one before it exists
				names[id] = id + " (missing)"
			}
		}
		for id, name := range names {
			all = append(all, &box{noun, id, name, slices.Contains(chosen, id)})
		}
		slices.SortFunc(all, func(a, b *box) int { return cmp.Compare(a.Name, b.Name) })
		return all
	}
	return aclEditor{o, k, boxes("policy", o.Policies), boxes("role", o.Roles)}
}

func (k aclKind) blank(v *visit) (aclEditor, error) {
	if !v.administers(k.Face) {
		return aclEditor{}, model.ErrForbidden
	}
	return k.editor(v, aclObject{Global: k.Face == consulFace}, "New "+k.Noun), nil
}

func (k aclKind) read(v *visit) (aclEditor, error) {
	for o := range k.all(v.State) {
		if o.ID != v.PathValue("id") {
			continue
		}
		o.Fixed = o.Fixed || !v.May(k.call("PUT", o.ID))
		question := fmt.Sprintf("This deletes the %s %s for good. Whoever relies on it loses what it allows.", k.Noun, o.Label())
		own := k.Noun == "token" && v.holds(o)
		if own {
			question += " You are signed in with it."
		}
		if !o.Permanent && (!own || k.Face == nomadFace) { // the other face refuses that
			v.offer(button{Label: "Delete", Icon: "trash", Danger: true, Call: k.call("DELETE", o.ID), Confirm: question, Done: "Deleted " + o.Label(), Then: k.URL()})
		}
		return k.editor(v, o, o.Label()), nil
	}
	return aclEditor{}, model.NotFoundf("There is no %s %s.", k.Noun, v.PathValue("id"))
}

// amending saves a form over the object as it stands, so that what the form lacks is kept.
// These APIs have no check-and-set, so it compares the index itself, just before it writes.
func amending[Body any](fill func(*submission, *Body)) func(*submission, aclKind) (outcome, error) {
	return func(s *submission, k aclKind) (outcome, error) {
		id, stored := s.Get("id"), []byte("{}")
		if k.named {
			id = cmp.Or(id, s.Get("name"))
		}
		if id != "" {
			if err := s.Ask(k.call("GET", id), nil, &stored); err != nil && (!k.named || !errors.Is(err, model.ErrNotFound)) {
				return outcome{}, err
			}
		}
		var body Body
		var theirs struct {
			Rules       string
			ModifyIndex uint64
		}
		if err := cmp.Or(json.Unmarshal(stored, &body, model.JSON), json.Unmarshal(stored, &theirs, model.JSON)); err != nil {
			return outcome{}, err
		}
		if strconv.FormatUint(theirs.ModifyIndex, 10) != s.expected() {
			return s.conflict(k.Noun, theirs.ModifyIndex, view{"their-rules", theirs.Rules}), nil
		}
		fill(s, &body)
		if k.Noun != "token" || id != "" {
			return outcome{Toast: "Saved the " + k.Noun, Go: k.URL()}, s.Ask(k.call("PUT", id), &body, nil)
		}
		made := newToken{Back: k.URL()}
		err := s.Ask(k.call("PUT", ""), &body, &made)
		return outcome{Show: view{"new-token", made}}, err
	}
}

// A newToken is the only thing in the UI that holds a token's secret.
type newToken struct{ AccessorID, SecretID, Back string }
