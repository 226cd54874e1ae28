package model

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
)

// A Secret is text that cannot be logged or turned into JSON by accident.
// Convert it to a string where it really has to be used.
type Secret string

// NewSecret returns a random UUID.
func NewSecret() Secret { return Secret(NewID().String()) }

// Hash is what is stored in place of the secret.
func (s Secret) Hash() [32]byte { return sha256.Sum256([]byte(s)) }

// HashesTo compares with a stored Hash in constant time.
func (s Secret) HashesTo(stored [32]byte) bool {
	hash := s.Hash()
	return subtle.ConstantTimeCompare(hash[:], stored[:]) == 1
}

// Format hides the secret from every verb of fmt.
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "<secret>") }

// MarshalText refuses.
func (Secret) MarshalText() ([]byte, error) { return nil, errors.New("a secret cannot be encoded") }
