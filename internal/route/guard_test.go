package route_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster/muster/internal/route"
)

func TestGuard(t *testing.T) {
	const allowed, refused = http.StatusNoContent, http.StatusForbidden
	for _, c := range []struct {
		host, origin, site, trusted string
		want                        int
	}{
		{host: "127.0.0.1:4646", want: allowed},
		{host: "[::1]:4646", want: allowed},
		{host: "[::1]", want: allowed},
		{host: "LocalHost.:4646", want: allowed},
		{host: "agent.example", want: allowed},
		{host: "other.example", want: refused},
		{host: "localhost.other.example", want: refused},
		{host: "127.0.0.1.other.example:4646", want: refused},
		{host: "other.example", origin: "http://other.example", site: "same-origin", want: refused},

		{host: "localhost:4646", origin: "http://localhost:4646", site: "same-origin", want: allowed},
		{host: "localhost:4646", site: "none", want: allowed},
		{host: "localhost:4646", origin: "http://localhost:8080", want: refused},
		{host: "localhost:4646", origin: "null", want: refused},
		{host: "localhost:4646", site: "cross-site", want: refused},
		{host: "localhost:4646", site: "same-site", want: refused},
		{host: "localhost", origin: "https://ui.example", site: "cross-site", trusted: "https://ui.example", want: allowed},
		{host: "localhost", origin: "https://other.example", trusted: "https://ui.example", want: refused},
		{host: "localhost", origin: "https://other.example", trusted: "*", want: refused},
	} {
		guard := route.Guard{Hosts: []string{"agent.example"}, Headers: map[string]string{"access-control-allow-origin": c.trusted}}
		request, reply := httptest.NewRequest(http.MethodPut, "/", nil), httptest.NewRecorder()
		request.Host, request.Header = c.host, http.Header{"Origin": {c.origin}, "Sec-Fetch-Site": {c.site}}
		guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(allowed) })).ServeHTTP(reply, request)
		if reply.Code != c.want || reply.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%+v: got %d with %v", c, reply.Code, reply.Header())
		}
	}
}

func TestBodyLimits(t *testing.T) {
	type body struct{ Text string }
	l := serve(route.Route{Put: "/length", Do: route.With(func(_ *route.Request, b *body) (int, error) { return len(b.Text), nil })})
	sized := func(size int) string { return `{"Text":"` + strings.Repeat("a", size-11) + `"}` }
	nested := func(depth int) string {
		return `{"Other":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for _, c := range []struct {
		name, body string
		status     int
		reply      string
	}{
		{"none", "", http.StatusOK, "0"},
		{"the largest", sized(route.MaxBody), http.StatusOK, "8388597"},
		{"too large", sized(route.MaxBody + 1), http.StatusRequestEntityTooLarge, "limit of 8388608 bytes"},
		{"the deepest", nested(100), http.StatusOK, "0"},
		{"too deep", nested(101), http.StatusBadRequest, "nested more than 100 deep"},
		{"brackets in text", `{"text":"` + strings.Repeat("[", 200) + `"}`, http.StatusOK, "200"},
		{"cut short", `{"Text":`, http.StatusBadRequest, "Failed to parse"},
		{"the wrong type", `{"Text":1}`, http.StatusBadRequest, "Text"},
	} {
		expect(t, c.name, l.call(http.MethodPut, "/length", strings.NewReader(c.body)), c.status, c.reply)
		expect(t, c.name+", of unstated length", l.call(http.MethodPost, "/length", io.MultiReader(strings.NewReader(c.body))), c.status, c.reply)
	}
}
