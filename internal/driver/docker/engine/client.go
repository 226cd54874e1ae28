// Package engine speaks the Docker Engine API, which Podman serves too.
//
// It takes the API's types from Moby but not the client, which would bring OpenTelemetry into every start of the binary.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// newest is the minor number of the latest version of the API that muster asks for.
const newest = 47

// A Client calls one engine.
type Client struct {
	endpoint string
	dial     func(context.Context) (net.Conn, error)
	http     *http.Client
	timeout  time.Duration
	minor    atomic.Int32 // of the agreed version, or 0
}

// New returns a client of an endpoint such as unix:///run/docker.sock or tcp://10.0.0.1:2376.
// The timeout bounds each call that is not a stream.
func New(endpoint string, secure *tls.Config, timeout time.Duration) (*Client, error) {
	scheme, address, _ := strings.Cut(endpoint, "://")
	c := &Client{endpoint: endpoint, timeout: timeout}
	switch {
	case scheme == "unix":
		path := "/" + strings.TrimPrefix(address, "/") // Podman's users write unix://run/podman/podman.sock
		c.dial = func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) }
	case scheme != "tcp" && scheme != "http" && scheme != "https":
		return nil, fmt.Errorf("the endpoint %q must start with unix:// or tcp://", endpoint)
	case secure != nil || scheme == "https":
		c.dial = func(ctx context.Context) (net.Conn, error) {
			return (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
		}
	default:
		c.dial = func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
	}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) },
		DisableCompression: true, MaxIdleConnsPerHost: 4, WriteBufferSize: 512, // each log's stream keeps its buffers
	}}
	return c, nil
}

// Close hangs up idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// An Error is the engine's refusal.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Status is the HTTP status of the engine's refusal, or 0 if the error is none.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Negotiate agrees on a version of the API anew, since the engine may have been upgraded.
func (c *Client) Negotiate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://engine/_ping", nil) // which is valid
	response, err := c.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	version := response.Header.Get("Api-Version")
	minor, err := strconv.ParseInt(strings.TrimPrefix(version, "1."), 10, 32)
	if err != nil || minor < 40 {
		return fmt.Errorf("the engine at %s has the API version %q, and muster needs 1.40 or later", c.endpoint, version)
	}
	c.minor.Store(int32(min(minor, newest)))
	return nil
}

// request sends a body that is a reader as it is, and any other as JSON.
func (c *Client) request(ctx context.Context, method, path string, query url.Values, body any) (*http.Request, error) {
	if c.minor.Load() == 0 {
		if err := c.Negotiate(ctx); err != nil {
			return nil, err
		}
	}
	content, isRaw := body.(io.Reader)
	if !isRaw && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(encoded)
	}
	target := url.URL{Scheme: "http", Host: "engine", Path: fmt.Sprint("/v1.", c.minor.Load(), path), RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), content)
	if err == nil && isRaw {
		request.Header.Set("Content-Type", "application/x-tar")
	} else if err == nil && body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

func (c *Client) send(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	return response, refusal(response)
}

func (c *Client) unreachable(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("the engine at %s does not answer: %w", c.endpoint, err)
}

// refusal closes the body if it returns an error.
func refusal(response *http.Response) error {
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	var body struct{ Message string }
	_ = json.Unmarshal(text, &body) // or else it is plain text
	return &Error{response.StatusCode, cmp.Or(body.Message, strings.TrimSpace(string(text)), response.Status)}
}

func (c *Client) stream(ctx context.Context, method, path string, query url.Values, body any) (io.ReadCloser, error) {
	request, err := c.request(ctx, method, path, query, body)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c *Client) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	reply, err := c.stream(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	text, err := io.ReadAll(reply)
	if err != nil {
		return c.unreachable(err)
	} else if result == nil {
		return nil
	}
	return json.Unmarshal(text, result)
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (result T, err error) {
	err = c.call(ctx, http.MethodGet, path, query, nil, &result)
	return result, err
}

// each decodes a stream of JSON values until it ends.
func each[T any](stream io.Reader, use func(T) error) error {
	for decoder := json.NewDecoder(stream); ; {
		var value T
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := use(value); err != nil {
			return err
		}
	}
}

func filters(filters map[string][]string) string {
	text, _ := json.Marshal(filters) // strings always can be
	return string(text)
}
