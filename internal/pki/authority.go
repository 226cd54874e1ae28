// Package pki gives an agent its certificate: from the user's files, or from the
// cluster's own CA.
//
// The first server makes that CA, and each later one is handed it when it joins. It
// is in no log or snapshot, so any server can sign without a leader, even for itself
// after a long outage. A node makes its own key and has only a request signed.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/transport"
)

// clockSkew is how far a clock may lag behind the signer's.
const clockSkew = time.Hour

// A keyPair is a certificate and its key, in DER, as they are stored and sent.
type keyPair struct {
	Cert []byte
	Key  []byte `json:",omitempty"`
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, der, err
}

func newCA() (ca keyPair, err error) {
	key, der, err := newKey()
	if err != nil {
		return ca, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "muster CA " + model.NewID().Short()},
		NotBefore: time.Now().Add(-clockSkew),
		NotAfter:  time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "never": its end would stop the cluster
		KeyUsage:  x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	ca.Key = der
	ca.Cert, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return ca, err
}

// sign has the pair, which is a CA's, certify that a key is the holder's.
func (ca keyPair) sign(holder transport.Peer, public crypto.PublicKey, lifetime time.Duration) ([]byte, error) {
	parent, err := x509.ParseCertificate(ca.Cert)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParseECPrivateKey(ca.Key)
	if err != nil {
		return nil, err
	}
	name, uris := holder.Names()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, URIs: uris,
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if holder.Role == transport.Server {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	return x509.CreateCertificate(rand.Reader, template, parent, public, key)
}

// newRequest makes a key, and a request that proves it is held.
func newRequest() (request, key []byte, err error) {
	private, key, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	request, err = x509.CreateCertificateRequest(rand.Reader, new(x509.CertificateRequest), private)
	return request, key, err
}

// requestedKey is all that is taken from a request: the signer chooses the names.
func requestedKey(der []byte) (crypto.PublicKey, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, model.Invalidf("invalid certificate request: %w", err)
	}
	return request.PublicKey, nil
}
