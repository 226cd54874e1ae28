package model

import "time"

//go:generate go tool msgp -io=false -tests=false
//msgp:replace Secret with:string

// A ConnectCA is the authority of the service mesh, as one datacenter holds it. It is
// one row, so that a rotation is never seen half done.
type ConnectCA struct {
	TrustDomain string
	Settings    CASettings
	Roots       []CARoot // the active one first
	// The signer is the active root in the primary datacenter, and elsewhere an intermediate of it.
	SignerCert string
	SignerKey  Secret
	Stamp
}

// CASettings is how a ConnectCA makes certificates.
type CASettings struct {
	LeafTTL, IntermediateTTL, RootTTL time.Duration
	KeyType                           string // ec or rsa
	KeyBits                           int
	// Supplied says that the root or its key is the operator's, and so is never replaced unasked.
	Supplied bool
}

// A CARoot is a root certificate that the mesh trusts.
type CARoot struct {
	ID           string
	SigningKeyID string
	RootCert     string
	// IntermediateCerts holds this root as signed by the one before, for peers that have yet to hear of it.
	IntermediateCerts   []string
	PrivateKeyType      string
	PrivateKeyBits      int
	NotBefore, NotAfter Instant
	// RetireTime, once the root has been replaced, is when nothing that it signed is in use.
	RetireTime Instant `json:",omitzero"`
}
