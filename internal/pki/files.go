package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/transport"
)

const maxFileSize = 4 << 20

var errNoCertificate = errors.New("holds no certificate in PEM form")

// FromFiles reads the user's own certificates.
func FromFiles(settings *config.TLS) (trust transport.Trust, err error) {
	trust = transport.Trust{AnyName: !settings.VerifyServerHostname, MinVersion: settings.Version, CipherSuites: settings.Suites}
	if settings.ConsulNames {
		trust.Datacenter = model.DatacenterOf
	}
	cert, err := readPEM(settings.CertFile)
	if err != nil {
		return trust, err
	}
	key, err := readPEM(settings.KeyFile)
	if err != nil {
		return trust, err
	}
	if trust.Certificate, err = tls.X509KeyPair(cert, key); err != nil {
		return trust, fmt.Errorf("%s with %s: %w", settings.CertFile, settings.KeyFile, err)
	}
	if settings.CAFile != "" {
		trust.CAs, err = readCAs(settings.CAFile)
	} else if settings.CAPath != "" {
		trust.CAs, err = readCAFolder(settings.CAPath)
	}
	return trust, err
}

// readCAFolder passes over files that hold no certificate, but not over a folder that has none.
func readCAFolder(dir string) (cas []*x509.Certificate, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		more, err := readCAs(filepath.Join(dir, file.Name()))
		if err != nil && !errors.Is(err, errNoCertificate) && !errors.Is(err, syscall.EISDIR) {
			return nil, err
		}
		cas = append(cas, more...)
	}
	if len(cas) == 0 {
		return nil, fmt.Errorf("%s %w", dir, errNoCertificate)
	}
	return cas, nil
}

// CheckRole refuses an agent's own certificate if every other agent would.
func CheckRole(trust *transport.Trust, role transport.Role, region string) error {
	if is := trust.Identify(trust.Certificate.Leaf, region); is.Role < role || is.Region != region {
		name := trust.NameOf(transport.Peer{Role: role, Region: region})
		return fmt.Errorf("the certificate is that of %v, and lacks the name %s", is, name)
	}
	return nil
}

func readCAs(path string) (cas []*x509.Certificate, err error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		ca, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		cas = append(cas, ca)
	}
	if len(cas) == 0 {
		return nil, fmt.Errorf("%s %w", path, errNoCertificate)
	}
	return cas, nil
}

func readPEM(path string) ([]byte, error) { return textfile.Read(path, maxFileSize) }

// ClientFiles are what a client of another service trusts and shows, in PEM form.
type ClientFiles struct{ CA, Cert, Key []byte }

// ReadClientFiles reads those that are named. The services' own libraries would stumble on a byte order mark.
func ReadClientFiles(ca, cert, key string) (files ClientFiles, err error) {
	read := func(path string) (text []byte) {
		if path == "" || err != nil {
			return nil
		}
		if text, err = readPEM(path); err == nil && len(text) == 0 { // or it would pass for one that is not named
			err = fmt.Errorf("%s is empty", path)
		}
		return text
	}
	files = ClientFiles{read(ca), read(cert), read(key)}
	return files, err
}
