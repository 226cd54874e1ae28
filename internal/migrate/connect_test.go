package migrate

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailedHandshakeNamesItsFlag(t *testing.T) {
	source := httptest.NewUnstartedServer(http.NotFoundHandler())
	source.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12} // whose refusal comes within the handshake
	source.StartTLS()
	defer source.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(source.Certificate())

	for want, address := range map[string]Address{
		"start -from-nomad with https://": {URL: strings.TrimPrefix(source.URL, "https://")},
		"-from-nomad-ca-cert":             {URL: source.URL, TLS: &tls.Config{RootCAs: x509.NewCertPool()}},
		"-from-nomad-tls-server-name":     {URL: source.URL, TLS: &tls.Config{RootCAs: trusted, ServerName: "server.global.nomad"}},
		"-from-nomad-client-cert":         {URL: source.URL, TLS: &tls.Config{RootCAs: trusted}},
	} {
		assert.ErrorContains(t, new(Survey).CheckCluster(t.Context(), Nomad, address), want)
	}
}
