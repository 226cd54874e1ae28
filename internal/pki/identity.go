package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/transport"
)

const format = 1

// An identity is what an agent keeps of its place in the cluster. It is one file, so it changes whole or not at all.
type identity struct {
	Format int
	Region string
	Grant
	// Key is that of a node's certificate. A server makes itself a new one at each start.
	Key []byte `json:",omitempty"`
}

func readIdentity(path string) (id identity, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return id, err
	}
	if err = json.Unmarshal(text, &id); id.Format > format {
		return id, fmt.Errorf("%s has format %d and this muster reads up to %d; run a newer one", path, id.Format, format)
	}
	if err != nil || len(id.CA.Cert) == 0 { // the decoder's error could quote a key
		return id, fmt.Errorf("%s is damaged; remove it and join again", path)
	}
	return id, nil
}

func (id identity) write(path string) error {
	id.Format = format
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text)
}

func (id identity) isServer() bool { return len(id.CA.Key) > 0 }

// trust joins an agent's certificate to the cluster's CA. The chain includes the CA, for those who know only its sum.
func (id identity) trust(own keyPair) (transport.Trust, error) {
	ca, errCA := x509.ParseCertificate(id.CA.Cert)
	leaf, errLeaf := x509.ParseCertificate(own.Cert)
	key, errKey := x509.ParseECPrivateKey(own.Key)
	return transport.Trust{
		Certificate: tls.Certificate{Certificate: [][]byte{own.Cert, id.CA.Cert}, PrivateKey: key, Leaf: leaf},
		CAs:         []*x509.Certificate{ca}, Enrolls: id.isServer(), MinVersion: tls.VersionTLS13,
	}, errors.Join(errCA, errLeaf, errKey)
}
