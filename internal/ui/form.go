package ui

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/route"
)

// forms is the whole table.
func forms() []form {
	return slices.Concat(
		[]form{{"call", pressButton}},
		accountForms(), jobForms(), editorForms(), rebalanceForms(), allocForms(),
		nodeForms(), poolForms(), intentionForms(), kvForms(), variableForms(), accessForms(),
	)
}

// A form is what happens when one is sent to /ui/do/NAME. It runs in the agent that the browser called.
type form struct {
	Name string
	Do   func(*submission) (outcome, error)
}

// A submission is a form as it was sent.
type submission struct {
	caller
	url.Values
	session session
	w       http.ResponseWriter
}

// An outcome tells the browser what to do next. Unless it shows a view, the form is reset and its dialog closed.
type outcome struct {
	Toast string `json:",omitzero"`
	Go    string `json:",omitzero"`
	Show  view   `json:"-"`
}

const (
	// maxForm lets the largest body of the APIs through, even with each byte escaped.
	maxForm = 3 * route.MaxBody
)

func (d door) submit(w http.ResponseWriter, r *http.Request, name string) {
	all := forms()
	i := slices.IndexFunc(all, func(f form) bool { return f.Name == name })
	if i < 0 {
		route.Refuse(w, http.StatusNotFound, "the UI has no such form; load the page again")
		return
	}
	var reply struct {
		outcome
		HTML  template.HTML `json:",omitzero"`
		Error string        `json:",omitzero"`
	}
	var claim overload.Claim
	defer claim.Release()
	r.Body = claim.Reader(w, r.Body)
	err := readForm(w, r)
	if errors.Is(err, overload.ErrShed) {
		w.Header().Set("Retry-After", overload.RetryAfter)
		route.Refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	if err == nil {
		reply.outcome, err = all[i].Do(&submission{d.callerOf(d.admit(r)), r.PostForm, sessionOf(r), w})
	}
	if err == nil && reply.Show.Template != "" {
		reply.HTML, err = reply.Show.HTML()
	}
	if err != nil {
		reply.outcome, reply.Error = outcome{}, err.Error()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, &reply, model.JSON) // only if the browser has gone
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	return r.ParseForm()
}

// pressButton makes a button's call, and tells nothing of its reply but a refusal.
func pressButton(s *submission) (outcome, error) {
	err := s.Ask(call{face(s.Get("face")), s.Get("method"), s.Get("path")}, []byte(s.Get("body")), nil)
	return outcome{Toast: s.Get("done"), Go: s.Get("then")}, err
}

func (s *submission) whole(name string) (uint64, error) {
	n, err := strconv.ParseUint(s.Get(name), 10, 63)
	if err != nil {
		return 0, model.Invalidf("The %s must be a whole number, not %q.", name, s.Get(name))
	}
	return n, nil
}
