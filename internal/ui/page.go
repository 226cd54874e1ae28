package ui

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// pages is the whole table.
func pages() []page {
	return slices.Concat(
		[]page{{Path: "/{ui}/{rest...}", Allow: anybody, Show: noPage}}, // as "/ui/" it would go before paths with a wildcard within
		accountPages(),
		searchPages(),
		overviewPages(),
		jobListPages(), jobPages(), editorPages(), evalPages(),
		allocListPages(), allocPages(), execPages(),
		nodeListPages(), nodePages(), poolPages(), serverPages(),
		servicePages(), catalogNodePages(), intentionPages(), kvPages(),
		variablePages(), namespacePages(), accessPages(),
	)
}

func noPage(v *visit) (view, error) {
	if address, ok := v.consulLink(); ok {
		return view{}, movedTo(address)
	}
	if path, ok := strings.CutSuffix(v.URL.EscapedPath(), "/"); ok {
		return view{}, movedTo(path)
	}
	return view{}, model.NotFoundf("There is no page at this address.")
}

// A page is what the UI shows at a path.
type page struct {
	Path  string
	Allow func(*visit) error
	Show  func(*visit) (view, error)
	// Every is how often to draw it again if the state does not change.
	Every time.Duration
}

// A view is a template's name and its data.
type view struct {
	Template string
	Data     any
}

func show[Data any](template string, read func(*visit) (Data, error)) func(*visit) (view, error) {
	return func(v *visit) (view, error) {
		data, err := read(v)
		return view{template, data}, err
	}
}

// anybody is for a page that checks each thing that it shows.
func anybody(*visit) error { return nil }

// like lets in whoever may make a call.
func like(c call) func(*visit) error {
	return func(v *visit) error { return v.Check(c) }
}

// onlyIf is for a page whose calls let anybody in and filter what they show.
func onlyIf(allowed func(*visit) bool) func(*visit) error {
	return func(v *visit) error {
		if !allowed(v) {
			return model.ErrForbidden
		}
		return nil
	}
}

// movedTo is the error of a page that sends the browser on to another.
type movedTo string

func (m movedTo) Error() string { return "moved to " + string(m) }

// alias is one of Nomad's addresses, for a page that has another here.
func alias(path, to string) page {
	return page{Path: path, Allow: anybody, Show: func(*visit) (view, error) { return view{}, movedTo(to) }}
}

// A visit is one reading of a page.
type visit struct {
	caller
	*route.Request
	State *store.Snapshot
	// Grant and Consul are what the user's tokens stand for on each face. One that is not known allows nothing.
	Grant  *acl.Grant
	Consul *consulacl.Grant
	// Lapsed is why a token was not accepted.
	Lapsed error
	Head   head
}

// Ask makes a call, which may wait for a node, while other reads go on.
func (v *visit) Ask(to call, body, reply any) (err error) {
	v.Aside(func() { err = v.caller.Ask(to, body, reply) })
	return err
}

// A head is the top of a page.
type head struct {
	Crumbs  []link
	Title   string
	Mark    mark
	Buttons []*button
	Tabs    []link
}

func (u *UI) visit(r *route.Request, s *store.Snapshot) *visit {
	v := &visit{caller: u.callerOf(r.Request), Request: r, State: s, Grant: new(acl.Grant), Consul: new(consulacl.Grant)}
	token := model.Secret(r.Header.Get(discoveryToken))
	if grant, err := u.Discovery.tokens.In(s, token); err == nil {
		v.Consul = grant
	} else if token != model.AnonymousSecret {
		v.Lapsed = err
	}
	if v.has(nomadFace) {
		if grant, err := u.Scheduler.tokens.In(s, model.Secret(r.Header.Get(schedulerToken))); err == nil {
			v.Grant = grant
		} else {
			v.Lapsed = err
		}
	}
	return v
}

// A frame is a page with all that is around it.
type frame struct {
	Head    head
	Menu    menu
	Content template.HTML
	MovedTo string
	Wait    time.Duration
	// Cost is in milliseconds. The browser spaces its updates by it.
	Cost int64

	view view
	took time.Duration
}

// usualWait is short enough that proxies keep the connection, and that a dead one is noticed.
const usualWait = 30 * time.Second

// route is Public, since a page checks its gate again at each reading and draws its refusal.
// Any server answers, so that pages outlast the quorum.
func (u *UI) route(p page) route.Route {
	return route.Route{Get: p.Path, At: route.AnyServer, Allow: route.Public, Do: func(r *route.Request) (any, error) {
		f, err := route.Block(r, func(r *route.Request, s *store.Snapshot) (*frame, error) { return u.visit(r, s).read(p), nil })
		if err != nil {
			return nil, err
		}
		var reply route.Stream
		err = overload.Compute(func() error {
			html, err := f.draw()
			reply = compressed(r, html)
			return err
		})
		return reply, err
	}}
}

func (v *visit) read(p page) *frame {
	start, f := time.Now(), &frame{Wait: cmp.Or(p.Every, usualWait)}
	err := p.Allow(v)
	if err == nil {
		f.view, err = p.Show(v)
	}
	if err != nil {
		elsewhere, _ := errors.AsType[movedTo](err)
		f.MovedTo, f.view = string(elsewhere), v.refuse(err)
	}
	f.Head, f.Menu, f.took = v.Head, v.menu(), time.Since(start)
	return f
}

func (v *visit) refuse(err error) view {
	v.Head = head{Title: "Not available"}
	notice := empty{Icon: "circle-alert", Title: "This page cannot be shown just now", Text: err.Error()}
	switch {
	case errors.Is(err, model.ErrForbidden):
		account := v.account()
		if v.Head.Title = "Sign in"; len(account.Tokens) > 0 && account.Lapsed == nil {
			v.Head.Title = "Not allowed"
		}
		account.Refused = true
		return view{"account", account}
	case errors.Is(err, model.ErrNotFound):
		v.Head.Title, notice.Icon, notice.Title = "Not found", "search", "Nothing is here"
	case errors.Is(err, model.ErrInvalid):
		notice.Title = "This address is not right"
	}
	return view{"refusal", notice}
}

func (f *frame) draw() (_ []byte, err error) {
	start := time.Now()
	if f.Content, err = f.view.HTML(); err != nil {
		return nil, err
	}
	f.Cost = (f.took + time.Since(start)).Milliseconds()
	var html bytes.Buffer
	err = templates().ExecuteTemplate(&html, "frame", f)
	return html.Bytes(), err
}
