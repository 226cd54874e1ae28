package connect

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/url"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// clockSkew is how far back a certificate starts, so that a peer whose clock is behind accepts it.
const clockSkew = time.Minute

// maxName bounds the name of a service.
const maxName = 256

// A Request asks for a certificate. Its private key stays with the one who asks.
type Request struct {
	Name      string // of the service, or for an intermediate the datacenter
	PublicKey []byte // PKIX
}

// A Signed is the answer to a Request.
type Signed struct {
	Chain  string // PEM, the new certificate first
	RootID string // the root that was active
}

// newRequest makes a key, and the request to have it signed.
func newRequest(name, kind string, bits int) (request Request, secret model.Secret, err error) {
	key, err := newKey(kind, bits)
	if err == nil {
		request.Name = name
		request.PublicKey, err = x509.MarshalPKIXPublicKey(key.Public())
	}
	if err == nil {
		secret, err = encodeKey(key)
	}
	return request, secret, err
}

// SignLeaf certifies that a key is a service's. It leaves no record, so any number cost the log nothing.
func SignLeaf(ca *model.ConnectCA, datacenter string, request Request, now time.Time) (Signed, error) {
	if request.Name == "" || request.Name == "*" || len(request.Name) > maxName {
		return Signed{}, model.Invalidf("%.300q is not the name of one service, in at most %d bytes", request.Name, maxName)
	}
	signed, err := sign(ca, request, now, &x509.Certificate{
		URIs:        []*url.URL{ServiceID{ca.TrustDomain, datacenter, request.Name}.URI()},
		NotAfter:    now.Add(ca.Settings.LeafTTL),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyAgreement,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	})
	if !IsPrimary(ca) {
		signed.Chain += ca.SignerCert
	}
	signed.Chain += strings.Join(ca.Roots[0].IntermediateCerts, "")
	return signed, err
}

// SignIntermediate lets another datacenter sign leaves, and nothing else.
func SignIntermediate(ca *model.ConnectCA, request Request, now time.Time) (Signed, error) {
	if !IsPrimary(ca) {
		return Signed{}, model.Invalidf("only the primary datacenter signs intermediates")
	}
	template := authorityTemplate(ca.TrustDomain, "sec-"+request.Name, now.Add(ca.Settings.IntermediateTTL))
	template.MaxPathLenZero = true
	return sign(ca, request, now, template)
}

// IsPrimary reports whether the authority holds the key of its active root.
func IsPrimary(ca *model.ConnectCA) bool { return ca.SignerCert == ca.Roots[0].RootCert }

func sign(ca *model.ConnectCA, request Request, now time.Time, template *x509.Certificate) (Signed, error) {
	key, err := parsePublicKey(request.PublicKey)
	if err != nil {
		return Signed{}, err
	}
	cert, err := issue(ca, template, key, now)
	if err != nil {
		return Signed{}, err
	}
	return Signed{encodeCert(cert), ca.Roots[0].ID}, nil
}

// issue signs a certificate that ends no later than its signer does.
func issue(ca *model.ConnectCA, template *x509.Certificate, subject crypto.PublicKey, now time.Time) (*x509.Certificate, error) {
	parent, err := parseCert(ca.SignerCert)
	if err != nil {
		return nil, err
	}
	if !now.Before(parent.NotAfter) {
		return nil, model.Unavailablef("the CA's certificate expired at %s", parent.NotAfter.Format(time.RFC3339))
	}
	key, err := parseKey(ca.SignerKey)
	if err != nil {
		return nil, err
	}
	if template.NotAfter.After(parent.NotAfter) {
		template.NotAfter = parent.NotAfter
	}
	return create(template, parent, subject, key, now)
}

// create leaves the serial number to the library, which draws it at random.
func create(template, parent *x509.Certificate, subject crypto.PublicKey, signer crypto.Signer, now time.Time) (*x509.Certificate, error) {
	template.NotBefore, template.BasicConstraintsValid = now.Add(-clockSkew), true
	der, err := x509.CreateCertificate(rand.Reader, template, parent, subject, signer)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func authorityTemplate(trustDomain, name string, notAfter time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:  pkix.Name{CommonName: name + "-" + model.NewID().Short() + ".ca.consul"},
		URIs:     []*url.URL{{Scheme: "spiffe", Host: trustDomain}},
		NotAfter: notAfter,
		IsCA:     true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
}

// partWay returns when a share of a certificate's life has passed.
func partWay(from, to time.Time, share float64) time.Time {
	from = from.Add(clockSkew)
	return from.Add(time.Duration(share * float64(to.Sub(from))))
}
