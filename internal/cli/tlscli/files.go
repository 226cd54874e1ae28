package tlscli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
)

const (
	clockSkew = time.Hour // how far a clock may lag behind this one
	maxDays   = 100 * 365
)

// issue makes a key and its certificate, which signs itself if there is no CA, and saves both or neither.
func issue(c *command.Call, template *x509.Certificate, days int, ca *tls.Certificate, stem string) error {
	if days < 1 || days > maxDays {
		return fmt.Errorf("-days must be from 1 to %d", maxDays)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().AddDate(0, 0, days)
	signer := ca
	if ca == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, errCert := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	secret, errKey := x509.MarshalECPrivateKey(key)
	if err := errors.Join(errCert, errKey); err != nil {
		return err
	}
	if ca != nil {
		if err := vouches(ca.Leaf, cert); err != nil {
			return fmt.Errorf("no agent would accept the certificate: %w", err)
		}
		if ca.Leaf.NotAfter.Before(template.NotAfter) {
			c.Warn("the authority expires first, on " + ca.Leaf.NotAfter.Format(time.DateOnly))
		}
	}
	if err := writePEM(stem+".pem", "CERTIFICATE", cert, 0o644); err != nil {
		return err
	}
	if err := writePEM(stem+"-key.pem", "EC PRIVATE KEY", secret, 0o600); err != nil {
		return errors.Join(err, os.Remove(stem+".pem"))
	}
	c.Out.Linef("==> Saved %s.pem\n==> Saved %[1]s-key.pem", stem)
	return nil
}

// vouches fails if the CA has expired, is none, or has a constraint that the names break.
func vouches(ca *x509.Certificate, der []byte) error {
	cert, err := x509.ParseCertificate(der)
	if err == nil {
		roots := x509.NewCertPool()
		roots.AddCert(ca)
		_, err = cert.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: cert.ExtKeyUsage})
	}
	return err
}

func writePEM(path, kind string, der []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists", path)
	} else if err != nil {
		return err
	}
	return errors.Join(pem.Encode(file, &pem.Block{Type: kind, Bytes: der}), file.Sync(), file.Close())
}

func readAuthority(c *command.Call, certFile, keyFile string) (tls.Certificate, error) {
	cert, errCert := input.ReadSpec(c, certFile)
	key, errKey := input.ReadSpec(c, keyFile)
	if err := errors.Join(errCert, errKey); err != nil {
		return tls.Certificate{}, fmt.Errorf("%w\nName the authority with -ca and -key, or make one with \"tls ca create\"", err)
	}
	ca, err := tls.X509KeyPair(cert.Text, key.Text)
	return ca, cert.Blame(err)
}

// readCertificate returns the first in a file.
func readCertificate(c *command.Call, path string) (*x509.Certificate, error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(file.Text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			cert, err := x509.ParseCertificate(block.Bytes)
			return cert, file.Blame(err)
		}
	}
	return nil, fmt.Errorf("%s holds no certificate in PEM form", file.Name)
}
