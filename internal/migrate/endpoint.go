package migrate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json" // the clients' types have its marshalling methods
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/retry"
)

// An Address says how to reach one API of one cluster.
type Address struct {
	URL, Token string
	TLS        *tls.Config
}

// A reader is either end of a copy. It is all that there is of the source, and its transport sends nothing but GET.
type reader struct {
	program Program
	address Address
	client  *http.Client
	identity
}

// A destination is the end that can be written to.
type destination struct {
	*reader
	writer *http.Client
}

type readOnly struct{ next http.RoundTripper }

func (t readOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		return nil, fmt.Errorf("refused to %s through a connection that only reads", r.Method)
	}
	return t.next.RoundTrip(r)
}

func newTransport(address Address) http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost, transport.ResponseHeaderTimeout = address.TLS, workers, 2*time.Minute
	return transport
}

// newClient follows no redirect, which would take the token elsewhere or read another key than the one asked for.
func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func newReader(program Program, address Address) *reader {
	if !strings.Contains(address.URL, "://") {
		address.URL = "http://" + address.URL
	}
	address.URL = strings.TrimSuffix(address.URL, "/")
	return &reader{program: program, address: address, client: newClient(readOnly{newTransport(address)})}
}

// errNoAnswer ends a run, where a refusal concerns only one object.
var errNoAnswer = errors.New("no answer")

// A statusError is an answer other than success.
type statusError struct {
	code int
	text string
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s (%d)", cmp.Or(e.text, http.StatusText(e.code)), e.code)
}

func hasStatus(err error, codes ...int) bool {
	refusal, ok := errors.AsType[statusError](err)
	return ok && slices.Contains(codes, refusal.code)
}

func says(err error, text string) bool {
	refusal, ok := errors.AsType[statusError](err)
	return ok && strings.Contains(strings.ToLower(refusal.text), strings.ToLower(text))
}

// send decodes the answer into reply, unless that is nil. It waits out a rate limit for half a minute.
func (r *reader) send(ctx context.Context, client *http.Client, method, path string, body []byte, reply any) (http.Header, error) {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		header, err := r.sendOnce(ctx, client, method, path, body, reply)
		if !hasStatus(err, http.StatusTooManyRequests) || pause > 16*time.Second {
			return header, err
		}
		retry.Sleep(ctx, pause) // if the context has ended, the next try says so
	}
}

func (r *reader) sendOnce(ctx context.Context, client *http.Client, method, path string, body []byte, reply any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.address.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.address.Token != "" {
		request.Header.Set("X-"+string(r.program)+"-Token", r.address.Token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: reading from %s: %w", errNoAnswer, request.URL.Host, err)
	case response.Header.Get("X-Consul-Results-Filtered-By-ACLs") == "true":
		return nil, statusError{http.StatusForbidden, "the token sees only a part of the answer"}
	case response.StatusCode == http.StatusConflict && json.Valid(text): // it holds the variable that is in the way
		return nil, errRaced
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, statusError{response.StatusCode, string(bytes.TrimSpace(text[:min(len(text), 2000)]))}
	case reply == nil:
		return response.Header, nil
	}
	return response.Header, json.Unmarshal(text, reply)
}

func get[T any](ctx context.Context, from *reader, path string) (reply T, err error) {
	_, err = from.send(ctx, from.client, http.MethodGet, path, nil, &reply)
	return reply, err
}

const pageSize = "500"

// listAll follows Nomad's pages. A list that this version or edition does not have is empty.
func listAll[Row any](ctx context.Context, from *reader, path string) (rows []Row, _ error) {
	path, asked, _ := strings.Cut(path, "?")
	query, err := url.ParseQuery(asked)
	if from.program == Nomad {
		query.Set("per_page", pageSize)
	}
	for err == nil {
		var page []Row
		var header http.Header
		header, err = from.send(ctx, from.client, http.MethodGet, path+"?"+query.Encode(), nil, &page)
		if err == nil {
			rows = append(rows, page...)
			next := header.Get("X-Nomad-NextToken")
			if query.Set("next_token", next); next == "" {
				return rows, nil
			}
		}
	}
	if rows == nil && hasStatus(err, http.StatusNotFound, http.StatusNotImplemented) {
		return nil, nil
	}
	return nil, err
}

// put sends a value as JSON.
func (d *destination) put(ctx context.Context, path string, value, reply any) error {
	body, err := json.Marshal(value)
	if err == nil {
		_, err = d.send(ctx, d.writer, http.MethodPut, path, body, reply)
	}
	return err
}

var errRaced = errors.New("it changed at the destination during the copy")

// swap is a write of Consul's, which answers whether its compare-and-set held.
func (d *destination) swap(ctx context.Context, path string, body []byte) error {
	var held bool
	_, err := d.send(ctx, d.writer, http.MethodPut, path, body, &held)
	if err == nil && !held {
		return errRaced
	}
	return err
}

// cas is the index that a write expects: that of the object which it replaces, or 0 for none.
func cas(old *object) uint64 {
	if old == nil {
		return 0
	}
	return old.index
}

// importPath is where to create an ACL object with its own ID, or to replace old.
func importPath(path string, old *object) string {
	if old == nil {
		return path + "?import"
	}
	return path + "/" + url.PathEscape(old.id)
}
