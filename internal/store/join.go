package store

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// JoinTokens holds the join tokens by ID.
var JoinTokens = define("join-tokens", func(t *model.JoinToken) model.ID { return t.ID }, model.ID.Compare)

var _ = secretRows(JoinTokens)

var _ = []*kind{
	command[*CreateJoinToken]("join-token.create", Operator),
	command[*RevokeJoinToken]("join-token.revoke", Operator),
}

// expiredTokensKept is how long an expired token can still be told from one that never was.
const expiredTokensKept = 24 * time.Hour

// CreateJoinToken adds a token, and forgets those that are long expired.
type CreateJoinToken struct{ Token model.JoinToken }

func (c *CreateJoinToken) apply(tx *Tx) error {
	if role := c.Token.Role; role != model.JoinAsNode && role != model.JoinAsServer {
		return model.Invalidf("invalid role %q: use %q or %q", role, model.JoinAsNode, model.JoinAsServer)
	}
	for _, old := range slices.Collect(JoinTokens.All(tx)) {
		if tx.Now.Sub(old.ExpireTime) > expiredTokensKept {
			JoinTokens.Delete(tx, old.ID)
		}
	}
	JoinTokens.Put(tx, new(c.Token))
	return nil
}

// RevokeJoinToken removes a token. The machines that it has let in stay.
type RevokeJoinToken struct{ ID model.ID }

func (c *RevokeJoinToken) apply(tx *Tx) error {
	if !JoinTokens.Delete(tx, c.ID) {
		return model.NotFoundf("join token not found")
	}
	return nil
}
