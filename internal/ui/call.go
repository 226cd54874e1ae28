package ui

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// A face names one of the APIs.
type face string

const nomadFace, consulFace face = "nomad", "consul"

// A call is a request of an API, without its body.
type call struct {
	Face         face
	Method, Path string
}

// nomad spells a call of the scheduler's API, such as "GET /v1/job/%s?namespace=%s". It escapes what each %s stands for.
func nomad(line string, values ...any) call { return spell(nomadFace, line, values) }

// consul is nomad for the other face.
func consul(line string, values ...any) call { return spell(consulFace, line, values) }

func spell(f face, line string, values []any) call {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = escape(fmt.Sprint(value))
	}
	method, path, _ := strings.Cut(fmt.Sprintf(line, escaped...), " ")
	return call{f, method, path}
}

// A caller uses the APIs in this agent as the user, whose tokens are in a request that a door has admitted.
type caller struct {
	ui       *UI
	admitted *http.Request
}

func (u *UI) callerOf(admitted *http.Request) caller { return caller{u, admitted} }

// has reports whether the port that the user called offers a face.
func (c caller) has(f face) bool {
	return f == consulFace || f == nomadFace && c.admitted.Header.Get(onlyFaceHeader) == "" && c.ui.Scheduler != nil
}

func (c caller) request(to call, body []byte) (routes, *http.Request, error) {
	from := c.admitted
	if !c.has(to.Face) || !strings.HasPrefix(to.Path, "/v1/") {
		return routes{}, nil, model.NotFoundf("this port does not serve that API")
	}
	r, err := http.NewRequestWithContext(from.Context(), to.Method, to.Path, bytes.NewReader(body))
	if err != nil {
		return routes{}, nil, model.Invalidf("%w", err)
	}
	if region, query := from.URL.Query().Get("region"), r.URL.Query(); region != "" {
		query.Set("region", region)
		r.URL.RawQuery = query.Encode()
	}
	r.Host, r.RemoteAddr, r.TLS = from.Host, from.RemoteAddr, from.TLS
	for _, name := range []string{schedulerToken, discoveryToken, route.ViaHeader, "User-Agent"} {
		r.Header.Set(name, from.Header.Get(name))
	}
	if to.Face == nomadFace {
		return c.ui.Scheduler.routes, r, nil
	}
	if isBlocked(r.URL.Path, from.Header[blockedHeader]) {
		return routes{}, nil, model.Forbiddenf("Endpoint is blocked by agent configuration")
	}
	return c.ui.Discovery.routes, r, nil
}

// Check returns the refusal that a call would meet at its route's gate. A form's handler may
// run on a node, where only the routes that any agent answers are known.
func (c caller) Check(to call) error {
	api, r, err := c.request(to, nil)
	if err != nil {
		return err
	}
	return api.gates().Check(r)
}

// May reports whether a call would pass its route's gate.
func (c caller) May(to call) bool { return c.Check(to) == nil }

// Ask makes a call. The body is nil, bytes, or something to send as JSON, and the reply is nil or points to one of the latter two.
func (c caller) Ask(to call, body, reply any) (err error) {
	data, raw := body.([]byte)
	if !raw && body != nil {
		if data, err = json.Marshal(body, model.JSON); err != nil {
			return err
		}
	}
	api, r, err := c.request(to, data)
	if err != nil {
		return err
	}
	var answer route.Recorder
	if api.handler.ServeHTTP(&answer, r); answer.Status >= http.StatusMultipleChoices {
		return &refusal{answer.Status, answer.Body.String()}
	}
	switch into := reply.(type) {
	case nil:
		return nil
	case *[]byte:
		*into = answer.Body.Bytes()
		return nil
	}
	return json.Unmarshal(answer.Body.Bytes(), reply, model.JSON)
}

// A refusal is an API's answer other than success.
type refusal struct {
	Status int
	Body   string
}

func (r *refusal) Error() string {
	if r.Body == "" {
		return http.StatusText(r.Status)
	}
	return r.Body
}

// Unwrap gives the kind that the status stands for.
func (r *refusal) Unwrap() error {
	return map[int]error{
		http.StatusBadRequest: model.ErrInvalid, http.StatusForbidden: model.ErrForbidden,
		http.StatusNotFound: model.ErrNotFound, http.StatusConflict: model.ErrConflict,
	}[r.Status]
}
