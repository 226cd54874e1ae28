package transport

import (
	"crypto/x509"
	"strings"
)

// consulSuffix ends Consul's names, such as server.dc1.consul.
const consulSuffix = ".consul"

// NameOf is the name that a certificate needs to stand for a peer.
func (t *Trust) NameOf(peer Peer) string {
	name, _ := peer.Names()
	if t.Datacenter != nil {
		return t.translate(name, nameSuffix, consulSuffix)
	}
	return name
}

// fromConsul returns a certificate's names as Nomad would have them. Those that are
// Nomad's already are dropped, since one CA may serve a scheduler as well.
func (t *Trust) fromConsul(cert *x509.Certificate) *x509.Certificate {
	var names x509.Certificate
	names.Subject.CommonName = t.translate(cert.Subject.CommonName, consulSuffix, nameSuffix)
	for _, name := range cert.DNSNames {
		names.DNSNames = append(names.DNSNames, t.translate(name, consulSuffix, nameSuffix))
	}
	return &names
}

// translate returns "" unless the name is a role, a place and the suffix.
func (t *Trust) translate(name, from, to string) string {
	name, suffixed := strings.CutSuffix(name, from)
	role, place, placed := strings.Cut(name, ".")
	if !suffixed || !placed {
		return ""
	}
	return role + "." + t.Datacenter(place) + to
}
