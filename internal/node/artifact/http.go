package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"
)

// A statusError is a server's answer other than 200.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s)))
}

// get returns a body byte for byte as it is served.
func get(ctx context.Context, address *url.URL, header http.Header, insecure bool) (io.ReadCloser, error) {
	request := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{}, Host: header.Get("Host")}
	maps.Copy(request.Header, header)
	response, err := newClient(insecure).Do(request.WithContext(ctx))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response.Body, nil
}

// newClient sends a request's headers to the first server alone.
func newClient(insecure bool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: insecure}, //nolint:gosec // if the job asks
			TLSHandshakeTimeout: 30 * time.Second, DisableCompression: true, DisableKeepAlives: true,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if len(earlier) > 10 {
				return errors.New("it redirects more than 10 times")
			}
			address := earlier[0].URL
			upgraded := address.Scheme == "http" && next.URL.Scheme == "https" && next.URL.Hostname() == address.Hostname()
			if next.Header.Del("Referer"); !upgraded && (next.URL.Host != address.Host || next.URL.Scheme != address.Scheme) {
				clear(next.Header)
			}
			return nil
		},
	}
}
