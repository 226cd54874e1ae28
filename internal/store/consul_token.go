package store

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// ConsulTokens holds Consul's tokens by accessor.
var ConsulTokens = define("consul-acl-tokens", func(t *model.ConsulToken) string { return t.AccessorID }, strings.Compare)

// The other orders of tokens. A secret is looked up by its hash, so that the time taken tells nothing of it.
var (
	ConsulTokensBySecret = table.By(ConsulTokens, func(t *model.ConsulToken) [32]byte { return t.SecretID.Hash() }, compareHashes)
	GlobalConsulTokens   = table.Where(ConsulTokens, func(t *model.ConsulToken) (string, bool) { return t.AccessorID, !t.Local }, strings.Compare)
	ConsulTokensByExpiry = table.Where(ConsulTokens, func(t *model.ConsulToken) (model.Instant, bool) {
		return t.ExpirationTime, t.ExpirationTime != 0
	}, cmp.Compare)
	ConsulTokensByAlloc = table.Where(ConsulTokens, func(t *model.ConsulToken) (model.ID, bool) {
		if t.Task == nil {
			return model.ID{}, false
		}
		return t.Task.AllocID, true
	}, model.ID.Compare)
)

var _ = []redaction{secretRows(ConsulTokens), secretRows(ConsulBootstrapped.Table)}

// ConsulBootstrapped has a row once there has been a management token.
var ConsulBootstrapped = defineSingle[model.ConsulBootstrap]("consul-acl-bootstrap")

var _ = []*kind{
	command[*BootstrapConsul]("consul-acl.bootstrap", Operator),
	command[*CreateConsulToken]("consul-token.create", Operator),
	command[*UpdateConsulToken]("consul-token.update", Operator),
}

// BootstrapConsul makes the first management token, or another for one who knows the reset index.
type BootstrapConsul struct {
	CreateConsulToken
	ResetIndex uint64
}

// Check refuses a second bootstrap.
func (c *BootstrapConsul) Check(r table.Reader) error {
	switch done := ConsulBootstrapped.Get(r); {
	case done == nil || c.ResetIndex == done.ModifyIndex:
		return nil
	case c.ResetIndex == 0:
		return model.Forbiddenf("Permission denied: ACL bootstrap no longer allowed (reset index: %d)", done.ModifyIndex)
	default:
		return model.Forbiddenf("Invalid bootstrap reset index (specified %d, reset index: %d)", c.ResetIndex, done.ModifyIndex)
	}
}

func (c *BootstrapConsul) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	ConsulBootstrapped.Put(tx, new(model.ConsulBootstrap))
	return c.CreateConsulToken.apply(tx)
}

// CreateConsulToken adds a token. A task has one, which it is given again if it asks again.
type CreateConsulToken struct {
	Token model.ConsulToken

	Stored *model.ConsulToken `msg:"-"`
}

func (c *CreateConsulToken) apply(tx *Tx) error {
	token := new(c.Token)
	if task := token.Task; task != nil {
		if TaskEnded(tx, task) {
			return model.Forbiddenf("allocation %s has ended", task.AllocID)
		}
		if c.Stored = TaskToken(tx, *task); c.Stored != nil {
			return nil
		}
	}
	// An accessor is shown to all who may list tokens, so it must be nobody's secret.
	inUse := func(id string) bool {
		return ConsulTokens.Get(tx, id) != nil || ConsulTokensBySecret.First(tx, model.Secret(id).Hash()) != nil
	}
	switch {
	case token.AccessorID == "" || inUse(token.AccessorID):
		return model.Invalidf("Invalid Token: AccessorID is already in use")
	case token.SecretID == "" || inUse(string(token.SecretID)) || string(token.SecretID) == token.AccessorID:
		return model.Invalidf("Invalid Token: SecretID is already in use")
	}
	ConsulTokens.Put(tx, token)
	c.Stored = token
	return nil
}

// UpdateConsulToken changes what may change of a token. It never brings back one that was deleted meanwhile.
type UpdateConsulToken struct {
	AccessorID  string
	Name        string
	Description string
	Privileges  model.ConsulPrivileges
	RoleIDs     []string `msg:",omitempty"`

	Stored *model.ConsulToken `msg:"-"`
}

func (c *UpdateConsulToken) apply(tx *Tx) error {
	old := ConsulTokens.Get(tx, c.AccessorID)
	if old == nil {
		return model.NotFoundf("cannot find token %s", c.AccessorID)
	}
	token := new(*old)
	token.Name, token.Description, token.Privileges, token.RoleIDs = c.Name, c.Description, c.Privileges, c.RoleIDs
	ConsulTokens.Put(tx, token)
	c.Stored = token
	return nil
}

// TaskToken returns a task's service identity token, or nil.
func TaskToken(r table.Reader, task model.TokenTask) *model.ConsulToken {
	for token := range ConsulTokensByAlloc.Of(r, task.AllocID) {
		if *token.Task == task {
			return token
		}
	}
	return nil
}

// TaskEnded reports whether the allocation that a token was made for is over.
func TaskEnded(r table.Reader, task *model.TokenTask) bool {
	alloc := Allocs.Get(r, task.AllocID)
	return alloc == nil || alloc.Status.Terminal()
}

// revokeTaskTokens deletes an allocation's tokens in the commit that ends it.
func revokeTaskTokens(tx *Tx) {
	if ConsulTokensByAlloc.Len(tx) == 0 {
		return
	}
	for _, change := range Allocs.Written(tx) {
		if change.New == nil || change.New.Status.Terminal() {
			for _, token := range ConsulTokensByAlloc.List(tx, change.Row().ID) {
				ConsulTokens.Delete(tx, token.AccessorID)
			}
		}
	}
}
