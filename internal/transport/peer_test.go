package transport_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/transport"
)

func TestWhomACertificateStandsFor(t *testing.T) {
	const server, node, nobody = `a server of region "global"`, `a node of region "global"`, "no agent"
	for _, c := range []struct{ commonName, names, strictly, withAnyName string }{
		{"", "server.global.nomad localhost", server, server},
		{"server.global.nomad", "", server, server},
		{"", "*.global.nomad", server, server},
		{"", "server.eu.nomad server.global.nomad", server, server},
		{"", "server.eu.west.nomad", `a server of region "eu.west"`, server},
		{"", "client.global.nomad", node, node},
		{"", "client.eu.nomad", `a node of region "eu"`, node},
		{"", "cli.global.nomad", nobody, nobody},
		{"", "server.global.nomad.example.com", nobody, server},
		{"web", "web.example.com", nobody, server},
	} {
		cert := &x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: strings.Fields(c.names)}
		assert.Equal(t, c.strictly, new(transport.Trust).Identify(cert, "global").String(), c)
		assert.Equal(t, c.withAnyName, (&transport.Trust{AnyName: true}).Identify(cert, "global").String(), c)
	}
}
