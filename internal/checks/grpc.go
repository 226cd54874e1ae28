package checks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// GRPC passes if the standard health service, grpc.health.v1, answers SERVING.
// Its one call has a message of one field each way, which needs no gRPC library.
type GRPC struct {
	Address string
	Service string      // the whole server if empty
	TLS     *tls.Config // plain HTTP/2 if nil
}

const (
	grpcPrefixBytes = 5        // before each message: a flag for compression, and the length
	serviceField    = 1<<3 | 2 // of the request: field 1, a string
	statusField     = 1 << 3   // of the response: field 1, a number
	serving         = 1
)

var servingStatuses = [...]string{"UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"}

// Probe makes one call.
func (g GRPC) Probe(ctx context.Context, _ int) Result {
	target := g.Address
	if g.Service != "" {
		target += "/" + g.Service
	}
	switch status, err := g.call(ctx); {
	case err != nil:
		return failed("gRPC check %s: %v", target, err)
	case status == serving:
		return passed("gRPC check %s: success", target)
	case int(status) < len(servingStatuses):
		return failed("gRPC %s serving status: %s", target, servingStatuses[status])
	default:
		return failed("gRPC %s serving status: %d", target, status)
	}
}

func (g GRPC) call(ctx context.Context) (status byte, err error) {
	transport, scheme := newTransport(g.TLS), "https"
	defer transport.CloseIdleConnections()
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP2(g.TLS != nil)
	transport.Protocols.SetUnencryptedHTTP2(g.TLS == nil)
	if g.TLS == nil {
		scheme = "http"
	}

	message := append(binary.AppendUvarint([]byte{serviceField}, uint64(len(g.Service))), g.Service...)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, scheme+"://"+g.Address+"/grpc.health.v1.Health/Check", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, DefaultMaxOutput))
	if err != nil {
		return 0, err
	}

	// A call that fails at once has its trailers among the headers.
	trailer := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	switch code := trailer("Grpc-Status"); {
	case code == "":
		return 0, fmt.Errorf("the answer, %s, is not gRPC", response.Status)
	case code != "0":
		reason, _ := url.PathUnescape(trailer("Grpc-Message"))
		return 0, fmt.Errorf("the call failed with code %s: %s", code, reason)
	case len(reply) < grpcPrefixBytes:
		return 0, errors.New("the answer holds no message")
	}
	if fields := reply[grpcPrefixBytes:]; len(fields) >= 2 && fields[0] == statusField {
		return fields[1], nil
	}
	return 0, nil // a field that is zero is left out
}
