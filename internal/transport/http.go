package transport

import (
	"context"
	"net"
	"net/http"
	"time"
)

// OverHTTP returns an HTTP transport whose connections come from dial.
// A request that expects 100 Continue keeps its body until it gets that.
func OverHTTP(dial func(ctx context.Context, address string) (net.Conn, error)) http.RoundTripper {
	return &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Hour,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
	}
}
