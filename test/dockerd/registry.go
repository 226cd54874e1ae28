package dockerd

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/sandbox"
)

// The credentials that a Registry asks for.
const (
	User     = "builder"
	Password = "open sesame"
)

// A Registry is a real one on loopback, behind a proxy that asks for a password.
type Registry struct {
	Address string
	// Intercept, if set, sees each request that has the password, and reports whether it has answered.
	Intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// StartRegistry starts an empty registry.
func StartRegistry(t testing.TB) *Registry {
	t.Helper()
	sandbox.Require(t, "docker-registry")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	address, config := free.Addr().String(), t.TempDir()+"/config.yml"
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: %q}\n", address), 0o644))
	process := exec.Command("docker-registry", "serve", config)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "the registry does not answer")

	r, proxy := new(Registry), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != User || password != Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if intercept := r.Intercept.Load(); intercept == nil || !(*intercept)(w, request) {
			proxy.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(front.Close)
	r.Address = front.Listener.Addr().String()
	return r
}

// Push puts a new image in a registry, leaves none in the engine, and returns its full name.
func (e *Engine) Push(r *Registry, name string) string {
	name = r.Address + "/" + name
	e.Import(name, "LABEL name="+name)
	e.Docker("login", "--username", User, "--password", Password, r.Address)
	e.Docker("push", name)
	e.Docker("rmi", name)
	return name
}
