package store

import (
	"bytes"
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// ACLTokens holds the tokens by accessor.
var ACLTokens = define("acl-tokens", func(t *model.ACLToken) model.ID { return t.AccessorID }, model.ID.Compare)

// The other orders of tokens. A secret is looked up by its hash, so that the time taken tells nothing of it.
var (
	ACLTokensBySecret = table.By(ACLTokens, func(t *model.ACLToken) [32]byte { return t.SecretID.Hash() }, compareHashes)
	ACLTokensByAge    = table.By(ACLTokens, func(t *model.ACLToken) uint64 { return t.CreateIndex }, cmp.Compare)
	GlobalACLTokens   = table.Where(ACLTokens, func(t *model.ACLToken) (model.ID, bool) { return t.AccessorID, t.Global }, model.ID.Compare)
	ACLTokensByExpiry = table.Where(ACLTokens, func(t *model.ACLToken) (model.Instant, bool) {
		return t.ExpirationTime, t.ExpirationTime != 0
	}, cmp.Compare)
)

// ACLBootstrapped has a row once the first management token has been made.
var ACLBootstrapped = defineSingle[model.ACLBootstrap]("acl-bootstrap")

// OneTimeTokens holds at most one for each token, by its accessor.
var OneTimeTokens = define("acl-one-time-tokens", func(t *model.OneTimeToken) model.ID { return t.AccessorID }, model.ID.Compare)

// OneTimeTokensBySecret finds one by the hash of its secret.
var OneTimeTokensBySecret = table.By(OneTimeTokens, func(t *model.OneTimeToken) [32]byte { return t.SecretHash }, compareHashes)

// Without its record of the bootstrap, a cluster that is restored from a redacted snapshot can have a new one.
var _ = []redaction{secretRows(ACLTokens), secretRows(OneTimeTokens), secretRows(ACLBootstrapped.Table)}

func compareHashes(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) }

var _ = []*kind{
	command[*BootstrapACL]("acl.bootstrap", Operator),
	command[*CreateACLToken]("acl-token.create", Operator),
	command[*UpdateACLToken]("acl-token.update", Operator),
	command[*CopyACLTokens]("acl-token.copy", Operator),
	command[*DeleteACLTokens]("acl-token.delete", Operator),
	command[*PutOneTimeToken]("one-time-token.put", Operator),
	command[*SpendOneTimeToken]("one-time-token.spend", Operator),
}

// BootstrapACL makes the first management token, or another for one who knows the reset index.
type BootstrapACL struct {
	Token      model.ACLToken
	ResetIndex uint64
}

// Check refuses a second bootstrap.
func (c *BootstrapACL) Check(r table.Reader) error {
	switch done := ACLBootstrapped.Get(r); {
	case done == nil || c.ResetIndex == done.ModifyIndex:
		return nil
	case c.ResetIndex == 0:
		return model.Invalidf("ACL bootstrap already done (reset index: %d)", done.ModifyIndex)
	default:
		return model.Invalidf("Invalid bootstrap reset index (specified %d, reset index: %d)", c.ResetIndex, done.ModifyIndex)
	}
}

func (c *BootstrapACL) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	ACLBootstrapped.Put(tx, new(model.ACLBootstrap))
	return (&CreateACLToken{Token: c.Token}).apply(tx)
}

// CreateACLToken adds a token.
type CreateACLToken struct{ Token model.ACLToken }

func (c *CreateACLToken) apply(tx *Tx) error {
	switch {
	case c.Token.AccessorID.IsZero() || c.Token.SecretID == "":
		return model.Invalidf("a token needs an accessor ID and a secret ID")
	case ACLTokens.Get(tx, c.Token.AccessorID) != nil:
		return model.Invalidf("token %s already exists", c.Token.AccessorID)
	case ACLTokensBySecret.First(tx, c.Token.SecretID.Hash()) != nil:
		return model.Invalidf("another token has that secret ID")
	}
	ACLTokens.Put(tx, new(c.Token))
	return c.Token.Validate()
}

// UpdateACLToken changes what may change of a token. It never brings back one that was deleted meanwhile.
type UpdateACLToken struct {
	AccessorID model.ID
	Name       string
	Type       model.ACLTokenType
	Policies   []string
	Roles      []model.ACLRoleLink
}

func (c *UpdateACLToken) apply(tx *Tx) error {
	old := ACLTokens.Get(tx, c.AccessorID)
	if old == nil {
		return model.NotFoundf("cannot find token %s", c.AccessorID)
	}
	token := *old
	token.Name, token.Type, token.Policies, token.Roles = c.Name, c.Type, c.Policies, c.Roles
	ACLTokens.Put(tx, &token)
	return token.Validate()
}

// CopyACLTokens stores the authoritative region's global tokens, but none in the place of a local one.
type CopyACLTokens struct{ Tokens []model.ACLToken }

func (c *CopyACLTokens) apply(tx *Tx) error {
	isLocal := func(t *model.ACLToken) bool { return t != nil && !t.Global }
	for _, token := range c.Tokens {
		if !isLocal(ACLTokens.Get(tx, token.AccessorID)) && !isLocal(ACLTokensBySecret.First(tx, token.SecretID.Hash())) {
			ACLTokens.Put(tx, &token)
		}
	}
	return nil
}

// DeleteACLTokens removes those that exist.
type DeleteACLTokens struct{ AccessorIDs []model.ID }

func (c *DeleteACLTokens) apply(tx *Tx) error {
	for _, accessor := range c.AccessorIDs {
		ACLTokens.Delete(tx, accessor)
		OneTimeTokens.Delete(tx, accessor)
	}
	return nil
}

// PutOneTimeToken replaces a token's one-time token.
type PutOneTimeToken struct{ Token model.OneTimeToken }

func (c *PutOneTimeToken) apply(tx *Tx) error {
	if ACLTokens.Get(tx, c.Token.AccessorID) == nil {
		return model.Forbiddenf("ACL token not found")
	}
	OneTimeTokens.Put(tx, new(c.Token))
	return nil
}

// SpendOneTimeToken uses one up. Of several who try at once, one succeeds.
type SpendOneTimeToken struct{ SecretHash [32]byte }

// Buys returns the token that it would be exchanged for.
func (c *SpendOneTimeToken) Buys(r table.Reader, now model.Instant) (*model.ACLToken, error) {
	if once := OneTimeTokensBySecret.First(r, c.SecretHash); once != nil && now < once.ExpiresAt {
		if token := ACLTokens.Get(r, once.AccessorID); token != nil && !token.Expired(now) {
			return token, nil
		}
	}
	return nil, model.Forbiddenf("Permission denied")
}

func (c *SpendOneTimeToken) apply(tx *Tx) error {
	token, err := c.Buys(tx, tx.Now)
	if err == nil {
		OneTimeTokens.Delete(tx, token.AccessorID)
	}
	return err
}
