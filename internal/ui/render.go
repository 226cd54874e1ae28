package ui

import (
	"embed"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/muster/muster/internal/route"
)

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset": assetURL, "mark": markOf,
		"jobURL": jobURL, "allocURL": allocURL, "nodeURL": nodeURL,
		"ago": ago, "count": count, "megabytes": megabytes, "megahertz": megahertz,
		"number": number, "prose": prose, "join": strings.Join,
	}).ParseFS(templateFiles, "templates/*.html"))
})

// HTML draws the view.
func (v view) HTML() (template.HTML, error) {
	var html strings.Builder
	err := templates().ExecuteTemplate(&html, v.Template, v.Data)
	return template.HTML(html.String()), err
}

func acceptsGzip(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept-Encoding"), "gzip")
}

// compressed may hold both secrets and the request's own text, since no other site can have a page drawn.
func compressed(r *route.Request, html []byte) route.Stream {
	if acceptsGzip(r.Request) {
		r.SetHeader("Content-Encoding", "gzip")
		html = pack(html)
	}
	return route.Stream{ContentType: "text/html; charset=utf-8", Write: func(body *route.Body) error {
		_, err := body.Write(html)
		return err
	}}
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'none'; base-uri 'none'; frame-ancestors 'none'"

func (d door) serveShell(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	_ = templates().ExecuteTemplate(w, "shell", d.config.UI) // only if the browser has gone
}
