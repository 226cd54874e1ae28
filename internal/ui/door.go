package ui

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// What the agent that was asked tells the server that draws the page.
const (
	schedulerToken = "X-Nomad-Token"
	discoveryToken = "X-Consul-Token"
	onlyFaceHeader = "X-Muster-Only-Face"
	blockedHeader  = "X-Muster-Blocked"
	borrowedHeader = "X-Muster-Borrowed" // the token for discovery is not the user's own
)

// A door is the UI on one of the ports that users call.
type door struct {
	*UI
	onlyFace face // "" for both
}

// BesideScheduler serves the whole UI and Nomad's API behind one guard.
func (u *UI) BesideScheduler(guard route.Guard, api http.Handler) http.Handler {
	return door{UI: u}.beside(guard, api)
}

// BesideDiscovery serves the discovery pages and Consul's API behind one guard.
func (u *UI) BesideDiscovery(guard route.Guard, api http.Handler) http.Handler {
	if isBlocked("/ui/", u.config.Discovery.BlockEndpoints) {
		return guard.Wrap(api)
	}
	return door{u, consulFace}.beside(guard, api)
}

func isBlocked(path string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func isOurs(r *http.Request) bool {
	return r.URL.Path == "/" || r.URL.Path == "/ui" || strings.HasPrefix(r.URL.Path, "/ui/")
}

func (d door) beside(guard route.Guard, api http.Handler) http.Handler {
	guard.Linkable = func(r *http.Request) bool { return isOurs(r) && r.Method == http.MethodGet && keyOf(r) == "" }
	return guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isOurs(r) {
			d.serve(route.Steady(w), r)
		} else {
			api.ServeHTTP(w, r)
		}
	}))
}

func (d door) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	path, reads := r.URL.Path, r.Method == http.MethodGet || r.Method == http.MethodHead
	switch name, isForm := strings.CutPrefix(path, "/ui/do/"); {
	case !d.config.UI.Enabled:
		route.Refuse(w, http.StatusNotFound, "this agent's web UI is not enabled")
	case isForm && r.Method == http.MethodPost && keyOf(r) != "":
		d.submit(w, r, name)
	case !reads:
		route.Refuse(w, http.StatusForbidden, "only the UI's own pages may send this")
	case !strings.HasPrefix(path, "/ui/"):
		http.Redirect(w, r, strings.TrimSuffix("/ui/?"+r.URL.RawQuery, "?"), http.StatusTemporaryRedirect)
	case strings.HasPrefix(path, assetsPath):
		serveAsset(w, r)
	case keyOf(r) == "":
		d.serveShell(w)
	case path == "/ui/from-node":
		d.relay(w, r)
	default:
		d.Audit.Door(d.Readers, d.UI).ServeHTTP(w, d.admit(r))
	}
}

// admit returns the request with the session's tokens in place of its cookies.
func (d door) admit(r *http.Request) *http.Request {
	s, admitted := sessionOf(r), r.Clone(r.Context())
	header := admitted.Header
	header.Del("Cookie")
	header.Del("Authorization") // a proxy's own
	header.Del(keyHeader)
	header.Set(route.ViaHeader, "ui")
	header.Set(onlyFaceHeader, string(d.onlyFace))
	header.Set(schedulerToken, string(s.token(nomadFace)))
	token := s.token(consulFace)
	if header.Del(borrowedHeader); token == "" {
		header.Set(borrowedHeader, "true")
		token = cmp.Or(d.DefaultToken(), model.AnonymousSecret) // never none, or the server that draws the page would lend its own
	}
	header.Set(discoveryToken, string(token))
	header[blockedHeader] = d.config.Discovery.BlockEndpoints
	return admitted
}

// relay lets a script read what only a node has, such as logs, files and a terminal, from the API's path in `to`.
func (d door) relay(w http.ResponseWriter, r *http.Request) {
	query, admitted := r.URL.Query(), d.admit(r)
	to := call{nomadFace, http.MethodGet, query.Get("to")}
	api, request, err := d.callerOf(admitted).request(to, nil)
	if err != nil || !strings.HasPrefix(to.Path, "/v1/client/") {
		route.Refuse(w, http.StatusNotFound, "the UI does not relay that path")
		return
	}
	if name := query.Get("download"); name != "" {
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	request.Header = admitted.Header // with those of a WebSocket
	api.handler.ServeHTTP(w, request)
}
