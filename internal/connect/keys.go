package connect

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// The kinds of key.
const (
	ecKey  = "ec"
	rsaKey = "rsa"
)

func checkKeyKind(kind string, bits int) error {
	if kind == ecKey && slices.Contains([]int{256, 384, 521}, bits) || kind == rsaKey && slices.Contains([]int{2048, 3072, 4096}, bits) {
		return nil
	}
	return model.Invalidf("a key of type %q and %d bits is not supported: use ec with 256, 384 or 521, or rsa with 2048, 3072 or 4096", kind, bits)
}

func newKey(kind string, bits int) (crypto.Signer, error) {
	switch {
	case kind == rsaKey:
		return rsa.GenerateKey(rand.Reader, bits)
	case bits == 384:
		return ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	case bits == 521:
		return ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	}
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

func kindOf(key crypto.PublicKey) (kind string, bits int) {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return ecKey, key.Params().BitSize
	case *rsa.PublicKey:
		return rsaKey, key.N.BitLen()
	}
	return fmt.Sprintf("%T", key), 0
}

func sameKey(ours, other crypto.PublicKey) bool {
	key, ok := ours.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(other)
}

func encodeKey(key crypto.Signer) (model.Secret, error) {
	block := &pem.Block{Type: "PRIVATE KEY"}
	var err error
	if ec, ok := key.(*ecdsa.PrivateKey); ok { // as Consul's clients are used to
		block.Type = "EC PRIVATE KEY"
		block.Bytes, err = x509.MarshalECPrivateKey(ec)
	} else {
		block.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
	}
	return model.Secret(pem.EncodeToMemory(block)), err
}

func parseKey(text model.Secret) (crypto.Signer, error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "PRIVATE KEY":
			key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
			if signer, ok := key.(crypto.Signer); ok || err != nil {
				return signer, err
			}
		}
	}
	return nil, errors.New("it holds no unencrypted PEM private key")
}

func parsePublicKey(der []byte) (crypto.PublicKey, error) {
	key, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, model.Invalidf("the public key cannot be read: %w", err)
	}
	return key, checkKeyKind(kindOf(key))
}

func encodeCert(cert *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
}

// parseCert reads the first certificate of a chain.
func parseCert(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("it holds no PEM certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

// hexPairs writes bytes as Consul does in IDs and serial numbers.
func hexPairs(b []byte) string { return strings.ReplaceAll(fmt.Sprintf("% x", b), " ", ":") }
