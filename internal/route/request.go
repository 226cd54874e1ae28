package route

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/store"
)

// The limits on a request's body.
const (
	MaxBody     = 8 << 20
	quickBody   = 4 << 10
	maxNesting  = 100
	bodyTimeout = time.Minute
)

// AllNamespaces stands for every namespace in a list.
const AllNamespaces = "*"

// A Request is an HTTP request that has reached its destination.
type Request struct {
	*http.Request
	Query url.Values
	// Caller is what the request's token stands for, unless the route is Public.
	Caller Grant

	router  *Router
	face    *Face
	index   uint64 // the reply's
	w       http.ResponseWriter
	started bool // the reply has
	// revoke ends the context, and release stops watching the grant for that.
	revoke, release func()
	socket          *websocket.Conn
	inTurn          bool
	claim           overload.Claim
	journey
}

// Region is the region of the agent that answers.
func (r *Request) Region() string { return r.router.Region }

// Namespace is the one asked for, which may be AllNamespaces.
func (r *Request) Namespace() string {
	return cmp.Or(r.Query.Get("namespace"), r.Header.Get("X-Nomad-Namespace"), model.DefaultNamespace)
}

// InNamespace returns the test of whether a list is to include a namespace's rows.
func (r *Request) InNamespace() func(namespace string) bool {
	asked := r.Namespace()
	return func(namespace string) bool { return asked == namespace || asked == AllNamespaces }
}

// ID reads a UUID from the path.
func (r *Request) ID(name string) (model.ID, error) { return model.ParseID(r.PathValue(name)) }

// Flag reports whether a parameter is there and not false.
func (r *Request) Flag(name string) bool {
	on, err := strconv.ParseBool(r.Query.Get(name))
	return r.Query.Has(name) && (on || err != nil)
}

// Imports reports whether a write brings an object from another cluster, with the ID and the times that it had there.
func (r *Request) Imports() bool { return r.Flag("import") }

// Bool reads a parameter whose misspelling must not pass for true.
func (r *Request) Bool(name string, absent bool) (bool, error) {
	return parameter(r, name, absent, strconv.ParseBool)
}

// Uint reads a parameter, which is 0 if absent.
func (r *Request) Uint(name string) (uint64, error) {
	return parameter(r, name, 0, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 63) })
}

// CAS reads the index that a compare-and-set write expects, or nil if it is not one.
func (r *Request) CAS() (*uint64, error) {
	if !r.Query.Has("cas") {
		return nil, nil
	}
	index, err := r.Uint("cas")
	return &index, err
}

func parameter[T any](r *Request, name string, absent T, parse func(string) (T, error)) (T, error) {
	text := r.Query.Get(name)
	if text == "" {
		return absent, nil
	}
	value, err := parse(text)
	if err != nil {
		return absent, model.Invalidf("Invalid %s: %q", name, text)
	}
	return value, nil
}

// Raw reads the whole body, whatever it holds, if it is no larger than limit.
func (r *Request) Raw(limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	body, err := io.ReadAll(r.claim.Reader(r.w, http.MaxBytesReader(r.w, r.Body, limit)))
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) { // the client's fault, so not for the log
		return nil, model.Invalidf("the request's body did not arrive whole in time")
	} else if err != nil {
		return nil, err
	}
	r.whole = body
	return body, nil
}

// Bytes reads a whole body of JSON, within the limits.
func (r *Request) Bytes() ([]byte, error) {
	body, err := r.Raw(MaxBody)
	if err != nil {
		return nil, err
	}
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= maxNesting {
		return body, nil
	}
	for tokens := jsontext.NewDecoder(bytes.NewBuffer(body), model.JSON); tokens.StackDepth() <= maxNesting; {
		if _, err := tokens.ReadToken(); err != nil { // the end, or a fault that decoding will describe
			return body, nil
		}
	}
	return nil, model.Invalidf("the request is nested more than %d deep", maxNesting)
}

// With returns a handler that takes a JSON body, or none.
func With[Body, Reply any](handle func(*Request, *Body) (Reply, error), options ...json.Options) Handler {
	decoding := json.JoinOptions(model.JSON, json.JoinOptions(options...))
	return func(r *Request) (any, error) {
		text, err := r.Bytes()
		if err != nil {
			return nil, err
		}
		body := new(Body)
		if len(text) > 0 {
			if err := decode(text, body, decoding); err != nil {
				return nil, err
			}
		}
		return handle(r, body)
	}
}

// decode has a large body take its turn with the reads, since a flood of those costs as much.
func decode(text []byte, into any, options json.Options) error {
	parse := func() error {
		if err := json.Unmarshal(text, into, options); err != nil {
			return model.Invalidf("Failed to parse the request: %w", err)
		}
		return nil
	}
	if len(text) <= quickBody {
		return parse()
	}
	return overload.Compute(parse)
}

// Do returns a handler that takes no body.
func Do[Reply any](handle func(*Request) (Reply, error)) Handler {
	return func(r *Request) (any, error) { return handle(r) }
}

// OnServer reports whether there is a State.
func (r *Request) OnServer() bool { return r.router.Server != nil }

// State is the latest state of the server that answers.
func (r *Request) State() *store.Snapshot { return r.router.Server.State().Snapshot() }

// Confirm makes sure that this server still leads, for a request other than GET that may be answered without a write.
func (r *Request) Confirm() error {
	if err := r.router.Server.Confirm(r.Context(), r.seat); err != nil {
		return setback{err, r.seat.Held}
	}
	return nil
}

// Write commits a command, and gives the reply its index.
func (r *Request) Write(command store.Command) (uint64, error) {
	index, err := r.router.Server.Write(r.Context(), command)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(r.Context()), http.ErrServerClosed) {
		return 0, cluster.ErrNoLeader // it was still waiting for the log when the agent stopped, so the next leader can have it
	}
	if err == nil {
		r.wrote = true
		r.SetIndex(index)
	}
	return index, err
}
