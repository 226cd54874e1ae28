package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A ca stands for a user's own PKI. Its certificates have the names and uses of Nomad's.
type ca struct {
	File string

	t    *testing.T
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newCA(t *testing.T) *ca {
	c := &ca{t: t, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	c.File, _ = c.sign(c.cert)
	return c
}

func (c *ca) sign(template *x509.Certificate) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(c.t, err)
	if c.key == nil {
		c.key = key
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, c.cert, key.Public(), c.key)
	must(c.t, err)
	private, err := x509.MarshalECPrivateKey(key)
	must(c.t, err)
	dir := c.t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(c.t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(c.t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}), 0o600))
	return certFile, keyFile
}

// issue returns the files of one who trusts this CA and is called, say, "server.global".
func (c *ca) issue(name string) *api.TLSConfig {
	files := &api.TLSConfig{CACert: c.File}
	files.ClientCert, files.ClientKey = c.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name + ".nomad"}, NotAfter: c.cert.NotAfter,
		DNSNames: []string{name + ".nomad", "localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	return files
}

// tlsBlock secures both ports with the files.
func tlsBlock(files *api.TLSConfig) string {
	return fmt.Sprintf(`
tls {
  http = true
  rpc  = true
  ca_file   = %q
  cert_file = %q
  key_file  = %q
  verify_server_hostname = true
  verify_https_client    = true
}
`, files.CACert, files.ClientCert, files.ClientKey)
}
