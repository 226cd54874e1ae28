package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

const (
	cipherKeySize  = 32
	signingKeyBits = 2048
)

// A Key is a root key that is ready for use.
type Key struct {
	ID model.ID
	// Signer makes RS256 signatures.
	Signer *rsa.PrivateKey

	cipher cipher.AEAD
	secret []byte // what providers wrap: the AES key, and then the RSA key in the DER form of PKCS #1
}

// generateKey takes a tenth of a second or more.
func generateKey() (*Key, error) {
	signer, err := rsa.GenerateKey(rand.Reader, signingKeyBits)
	if err != nil {
		return nil, err
	}
	cipherKey := make([]byte, cipherKeySize)
	_, _ = rand.Read(cipherKey) // documented never to fail
	return parseKey(model.NewID(), slices.Concat(cipherKey, x509.MarshalPKCS1PrivateKey(signer)))
}

func parseKey(id model.ID, secret []byte) (_ *Key, err error) {
	if len(secret) < cipherKeySize {
		return nil, errors.New("the key is cut short")
	}
	key := &Key{ID: id, secret: secret}
	if key.Signer, err = x509.ParsePKCS1PrivateKey(secret[cipherKeySize:]); err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret[:cipherKeySize])
	if err != nil {
		return nil, err
	}
	key.cipher, err = cipher.NewGCMWithRandomNonce(block)
	return key, err
}

// Encrypt returns a ciphertext that decrypts only with the same binding.
func (k *Key) Encrypt(plaintext, binding []byte) []byte {
	return k.cipher.Seal(nil, nil, plaintext, binding)
}

// Decrypt undoes Encrypt.
func (k *Key) Decrypt(ciphertext, binding []byte) ([]byte, error) {
	return k.cipher.Open(nil, nil, ciphertext, binding)
}

// PublicKey returns what verifies a root key's signatures. It needs no provider.
func PublicKey(r table.Reader, id model.ID) (*rsa.PublicKey, error) {
	row := store.RootKeys.Get(r, id)
	if row == nil {
		return nil, model.NotFoundf("root key %s is not in the keyring", id)
	}
	return x509.ParsePKCS1PublicKey(row.PublicKey)
}
