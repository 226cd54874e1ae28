package checks_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/checks"
)

// serve starts a service that speaks HTTP/1 and HTTP/2, and returns its address.
func serve(t *testing.T, secure bool) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", "/status/200")
		w.WriteHeader(code)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.Host, r.Header["X-Key"], string(body))
	})
	mux.HandleFunc("/grpc.health.v1.Health/Check", func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		status, known := map[string]byte{"\x00\x00\x00\x00\x02\x0a\x00": 1, "\x00\x00\x00\x00\x06\x0a\x04idle": 2}[string(request)]
		if !known {
			w.Header().Set("Grpc-Status", "5")
			w.Header().Set("Grpc-Message", "unknown%20service")
			return
		}
		_, _ = w.Write([]byte{0, 0, 0, 0, 2, 8, status})
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	})
	server := httptest.NewUnstartedServer(mux)
	t.Cleanup(server.Close)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.EnableHTTP2 = true
		server.StartTLS()
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	return server.Listener.Addr().String()
}

func TestProbes(t *testing.T) {
	plain, secure, trusting := serve(t, false), serve(t, true), &tls.Config{InsecureSkipVerify: true}
	old := httptest.NewServer(http.NotFoundHandler())
	defer old.Close()
	echo, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer echo.Close()
	go func() {
		_, from, _ := echo.ReadFrom(make([]byte, 1))
		_, _ = echo.WriteTo([]byte("here"), from)
	}()
	gone, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	gone.Close()
	chatty := checks.Command(func(_ context.Context, output io.Writer) (int, error) {
		_, _ = io.WriteString(output, strings.Repeat("x", 1000)+"the end")
		return 1, nil
	})

	for _, c := range []struct {
		probe          checks.Probe
		status, output string
	}{
		{checks.HTTP{URL: "http://" + plain + "/status/204"}, checks.Passing, "204 No Content"},
		{checks.HTTP{URL: "http://" + plain + "/status/429"}, checks.Warning, "429"},
		{checks.HTTP{URL: "http://" + plain + "/status/500"}, checks.Critical, "500"},
		{checks.HTTP{URL: "http://" + plain + "/status/302"}, checks.Passing, "200 OK"},
		{checks.HTTP{URL: "http://" + plain + "/status/302", DisableRedirects: true}, checks.Critical, "302"},
		{
			checks.HTTP{URL: "http://" + plain + "/echo", Method: "PUT", Body: "hi", Header: map[string][]string{"host": {"web"}, "x-key": {"a", "b"}}},
			checks.Passing, "PUT web [a b] hi",
		},
		{checks.HTTP{URL: "https://" + secure + "/status/200"}, checks.Critical, "certificate"},
		{checks.HTTP{URL: "https://" + secure + "/status/200", TLS: trusting}, checks.Passing, "200 OK"},
		{checks.TCP{Address: plain}, checks.Passing, "Success"},
		{checks.TCP{Address: plain, TLS: trusting}, checks.Critical, "TLS"},
		{checks.TCP{Address: secure, TLS: trusting}, checks.Passing, "Success"},
		{checks.UDP{Address: echo.LocalAddr().String()}, checks.Passing, "Success"},
		{checks.UDP{Address: gone.LocalAddr().String()}, checks.Critical, "refused"},
		{checks.GRPC{Address: plain}, checks.Passing, "success"},
		{checks.GRPC{Address: secure, TLS: trusting}, checks.Passing, "success"},
		{checks.GRPC{Address: plain, Service: "idle"}, checks.Critical, "NOT_SERVING"},
		{checks.GRPC{Address: plain, Service: "other"}, checks.Critical, "code 5: unknown service"},
		{checks.H2Ping{Address: plain}, checks.Passing, "successful"},
		{checks.H2Ping{Address: secure, TLS: trusting}, checks.Passing, "successful"},
		{checks.H2Ping{Address: old.Listener.Addr().String()}, checks.Critical, "ping failed"},
		{chatty, checks.Warning, "the end"},
	} {
		result := c.probe.Probe(t.Context(), 100)
		require.Equal(t, c.status, result.Status, "%+v: %s", c.probe, result.Output)
		require.Contains(t, result.Output, c.output)
		require.Less(t, len(result.Output), 300)
	}
}
