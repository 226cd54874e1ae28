package checks

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// userAgent is Consul's, since services keep probes out of their logs by it.
const userAgent = "Consul Health Check"

// maxHeaderBytes bounds what a service can make a probe hold before the body.
const maxHeaderBytes = 256 << 10

// HTTP passes on a 2xx response. A 429 is a warning, and any other critical.
type HTTP struct {
	URL              string
	Method           string // GET if empty
	Header           map[string][]string
	Body             string
	TLS              *tls.Config // for https; the system's roots if nil
	DisableRedirects bool
	// OwnBodyOnly leaves out of the output what a redirect has fetched from another address.
	OwnBodyOnly bool
}

// newTransport returns a transport that keeps no connection, so that each probe shows that new ones are accepted.
func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		TLSClientConfig:        config.Clone(),
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// Probe makes one request.
func (h HTTP) Probe(ctx context.Context, limit int) Result {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(h.Method, http.MethodGet), h.URL, strings.NewReader(h.Body))
	if err != nil {
		return failed("%v", err)
	}
	for name, values := range h.Header {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), userAgent))
	if request.Header.Get("Accept") == "" {
		request.Header.Set("Accept", "text/plain, text/*, */*")
	}

	transport := newTransport(h.TLS)
	defer transport.CloseIdleConnections() // which also ends a dial that outlasts the request
	client := http.Client{Transport: transport}
	if h.DisableRedirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return failed("%v", err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, int64(limit))) // the status decides, even if the body breaks off
	if from := response.Request.URL.Host; h.OwnBodyOnly && from != request.URL.Host {
		body = fmt.Appendf(nil, "(not shown, since it is from %.100s)", from)
	}

	result := Result{Status: Critical, Code: response.StatusCode}
	result.Output = fmt.Sprintf("HTTP %s %s: %s Output: %s", request.Method, request.URL.Redacted(), response.Status, body)
	switch {
	case result.Code/100 == 2:
		result.Status = Passing
	case result.Code == http.StatusTooManyRequests:
		result.Status = Warning
	}
	return result
}
