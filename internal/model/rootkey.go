package model

//go:generate go tool msgp -io=false -tests=false

// A KeyState is where a root key is in its life.
type KeyState string

// The states, in the order that a key passes through them.
const (
	KeyPrepublished KeyState = "prepublished" // known to verifiers, and active from its PublishTime
	KeyActive       KeyState = "active"       // the one key that encrypts and signs
	KeyRekeying     KeyState = "rekeying"     // its variables are moving to the active key
	KeyInactive     KeyState = "inactive"     // it only decrypts and verifies
)

// A RootKey encrypts variables and signs identities.
type RootKey struct {
	ID          ID
	State       KeyState
	CreateTime  Instant
	PublishTime Instant
	// StateTime is when the key became active or, later, ceased to be.
	StateTime Instant
	// RetireIndex is the index at which it ceased to be active.
	RetireIndex uint64
	// PublicKey is the public half of its RSA key, in the DER form of PKCS #1.
	PublicKey []byte
	// Wrappings holds its secret part once for each keyring provider.
	Wrappings []KeyWrapping `json:"-"`
	Stamp
}

// Lost reports whether the key came from a redacted snapshot, and so can only verify.
func (k *RootKey) Lost() bool { return len(k.Wrappings) == 0 }

// A KeyWrapping is the secret part of a root key, as one provider protects it.
type KeyWrapping struct {
	Provider string
	Data     []byte
}
