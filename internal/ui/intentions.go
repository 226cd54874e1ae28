package ui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/intention"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/trust"
)

func intentionPages() []page {
	return []page{
		{Path: "/ui/intentions", Allow: mayReadIntentions, Show: show("intentions", listIntentions)},
		{Path: "/ui/intentions/new", Allow: onlyIf((*visit).writesIntentions), Show: show("intention-editor", newIntention)},
		{Path: "/ui/intentions/edit", Allow: onlyIf((*visit).writesIntentions), Show: show("intention-editor", editIntention)},
	}
}

func intentionForms() []form { return []form{{"intention", saveIntention}} }

func intentionCall(method, source, destination string) call {
	return consul(method+" /v1/connect/intentions/exact?source=%s&destination=%s", source, destination)
}

func mayReadIntentions(v *visit) error {
	if !v.Consul.MayAny(consulacl.Read, consulacl.Intention) {
		return model.ErrForbidden
	}
	return v.Check(consul("GET /v1/connect/intentions"))
}

func (v *visit) writesIntentions() bool {
	return v.Consul.MayAny(consulacl.Write, consulacl.Intention) && mayReadIntentions(v) == nil
}

type intentionList struct {
	Intentions listing[intentionRow]
	Otherwise  string // the default action
}

type intentionRow struct {
	*consulapi.Intention
	Edit, Delete *button
}

func (r intentionRow) Mark() mark {
	switch r.Action {
	case consulapi.IntentionActionAllow:
		return mark{good, "allow"}
	case consulapi.IntentionActionDeny:
		return mark{bad, "deny"}
	}
	return mark{busy, count(len(r.Permissions), "HTTP rule")}
}

func listIntentions(v *visit) (intentionList, error) {
	v.Head.Title = "Intentions"
	return v.intentionTable("")
}

func readServiceIntentions(v *visit) (intentionList, error) {
	v.serviceHead()
	return v.intentionTable(v.PathValue("service"))
}

// intentionTable lists those from or to a service, or with none all, in the order in which they are tried.
func (v *visit) intentionTable(service string) (intentionList, error) {
	if v.writesIntentions() {
		v.offer(button{Label: "New intention", Icon: "plus", Primary: true, Link: "/ui/intentions/new?destination=" + escape(service), Call: intentionCall("PUT", "", "")})
	}
	f := v.filters("Filter by service")
	all, err := trust.Intentions(v.State)
	all = slices.DeleteFunc(all, func(i *consulapi.Intention) bool {
		return service != "" && !intention.From(i, service) && !intention.To(i, service) ||
			v.Consul.RequireEitherEnd(i.SourceName, i.DestinationName) != nil || !f.match(i.SourceName, i.DestinationName, i.Description)
	})
	none := empty{Icon: "arrow-right-left", Title: "No intentions", Text: "An intention allows or denies connections from one service of the mesh to another."}
	return intentionList{list(v, f, all, v.intentionRow, none), v.ui.config.Discovery.DefaultIntentionPolicy}, err
}

func (v *visit) intentionRow(i *consulapi.Intention) intentionRow {
	row, from, to := intentionRow{Intention: i}, i.SourceName, i.DestinationName
	if i.SourcePeer != "" || !v.Consul.May(consulacl.Write, consulacl.Intention, to) {
		return row
	}
	if len(i.Permissions) == 0 {
		row.Edit = v.allowed(button{Label: "Edit", Link: "/ui/intentions/edit?source=" + escape(from) + "&destination=" + escape(to), Call: intentionCall("PUT", from, to)})
	}
	row.Delete = v.allowed(button{
		Label: "Delete", Danger: true, Call: intentionCall("DELETE", from, to), Done: "Deleted the intention",
		Confirm: fmt.Sprintf("Connections from %s to %s will follow a wider intention, or else the default.", from, to),
	})
	return row
}

type intentionEditor struct {
	*consulapi.Intention
	Services []string // to suggest for a new one
}

func newIntention(v *visit) (intentionEditor, error) {
	v.Head = head{Crumbs: []link{{Label: "Intentions", URL: "/ui/intentions"}}, Title: "New intention"}
	e := intentionEditor{&consulapi.Intention{DestinationName: v.Query.Get("destination")}, []string{intention.Wildcard}}
	for _, service := range v.services() {
		if service.Namespace == "" && service.Kind != model.ConnectProxy {
			e.Services = append(e.Services, service.Name)
		}
	}
	return e, nil
}

func editIntention(v *visit) (intentionEditor, error) {
	source, destination := v.Query.Get("source"), v.Query.Get("destination")
	v.Head = head{Crumbs: []link{{Label: "Intentions", URL: "/ui/intentions"}}, Title: source + " → " + destination}
	some, err := trust.IntentionsTo(v.State, destination)
	if err = cmp.Or(v.Consul.Require(consulacl.Write, consulacl.Intention, destination), err); err != nil {
		return intentionEditor{}, err
	}
	for _, i := range some {
		if i.SourcePeer == "" && i.SourceName == source && i.DestinationName == destination {
			return intentionEditor{Intention: i}, nil
		}
	}
	return intentionEditor{}, model.NotFoundf("There is no intention from %s to %s.", source, destination)
}

func saveIntention(s *submission) (outcome, error) {
	source, destination := strings.TrimSpace(s.Get("source")), strings.TrimSpace(s.Get("destination"))
	var old consulapi.Intention
	switch err := s.Ask(intentionCall("GET", source, destination), nil, &old); {
	case err != nil && !errors.Is(err, model.ErrNotFound):
		return outcome{}, err
	case err == nil && s.Has("new"):
		return outcome{}, model.Conflictf("There is already an intention from %s to %s.", source, destination)
	case len(old.Permissions) > 0:
		return outcome{}, model.Conflictf("This intention has HTTP rules, which only its config entry can change.")
	case old.ID == "": // then the meta is its entry's
		old.Meta = nil
	}
	body := consulapi.Intention{Action: consulapi.IntentionAction(s.Get("action")), Description: s.Get("description"), Meta: old.Meta}
	return outcome{Toast: "Saved the intention", Go: "/ui/intentions"}, s.Ask(intentionCall("PUT", source, destination), body, nil)
}
