package agent

import (
	"cmp"
	"net/http"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/audit"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

func (a *Agent) openAudit() (err error) {
	if a.audit, err = audit.Open(a.config, cmp.Or(a.config.Advertise.HTTP, a.config.Name), a.logger); err == nil {
		a.undo = append(a.undo, a.audit.Close)
	}
	return err
}

// audited tells the audit log who the callers of a face are.
func audited[G route.Grant](face route.Face, tokens *route.Tokens[G], absent func() model.Secret, describe func(G) audit.Auth) audit.Face {
	return audit.Face{Name: face.Name, Caller: func(r *http.Request) (model.Secret, audit.Auth) {
		token := cmp.Or(face.Token(&route.Request{Request: r, Query: r.URL.Query()}), absent())
		grant, err := tokens.Of(r.Context(), token)
		if err != nil {
			return token, audit.Auth{Kind: "unknown"}
		}
		return token, describe(grant)
	}}
}

func noToken() model.Secret { return "" }

func schedulerAuth(g *acl.Grant) audit.Auth {
	kinds := [...]string{
		acl.Anonymous: "anonymous", acl.Client: "client", acl.Management: "management", acl.Workload: "workload", acl.Node: "node", acl.Open: "open",
	}
	auth := audit.Auth{Kind: kinds[g.Kind], Name: g.Name, Global: g.Global, Policies: g.PolicyNames, NodeID: g.Node}
	if !g.Accessor.IsZero() {
		auth.AccessorID = g.Accessor.String()
	}
	if w := g.Workload; w != nil {
		auth.Namespace, auth.JobID, auth.AllocID, auth.Task, auth.NodeID = w.Namespace, w.JobID, w.AllocID, w.Task, w.NodeID
	}
	return auth
}

func discoveryAuth(g *consulacl.Grant) audit.Auth {
	auth := audit.Auth{Kind: "client", AccessorID: cmp.Or(g.Accessor, g.Borrowed), Name: g.Name, Global: g.Global}
	switch {
	case g.Unlimited:
		auth.Kind = "open"
	case g.Job != nil:
		auth.Kind, auth.Namespace, auth.JobID = "workload", g.Job.Namespace, g.Job.JobID
	case auth.AccessorID == "" || auth.AccessorID == model.AnonymousAccessor:
		auth.Kind = "anonymous"
	}
	return auth
}

// auditedPages names a page's reader by the scheduler's token, if there is one.
func auditedPages(scheduler, discovery audit.Face) audit.Face {
	return audit.Face{Name: "UI", Caller: func(r *http.Request) (model.Secret, audit.Auth) {
		if r.Header.Get("X-Nomad-Token") != "" {
			return scheduler.Caller(r)
		}
		return discovery.Caller(r)
	}}
}
