package trust

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// reapBatch bounds the tokens that one command deletes.
const reapBatch = 4096

// TendACLs is the step that keeps the built-in rows, which a restored snapshot may lack, and deletes expired tokens.
func (k *Keeper) TendACLs(s *store.Snapshot, now model.Instant) (due store.Command, next model.Instant) {
	if !k.acl.Enabled {
		return nil, 0
	}
	if store.ConsulPolicies.Get(s, model.GlobalManagementID) == nil || store.ConsulPolicies.Get(s, model.GlobalReadOnlyID) == nil ||
		store.ConsulTokens.Get(s, model.AnonymousAccessor) == nil && store.ConsulTokensBySecret.First(s, model.AnonymousSecret.Hash()) == nil {
		return builtins(now), 0
	}
	var expired []string
	for token := range store.ConsulTokensByExpiry.All(s) {
		if !token.Expired(now) || len(expired) == reapBatch {
			next = token.ExpirationTime
			break
		}
		// Outside the primary, replication would bring a global one back.
		if (token.Local || k.primary) && token.AccessorID != model.AnonymousAccessor {
			expired = append(expired, token.AccessorID)
		}
	}
	if expired == nil {
		return nil, next
	}
	return &store.DeleteConsulACLs{Tokens: expired}, 0
}

func builtins(now model.Instant) store.Command {
	return &store.CopyConsulACLs{
		IfAbsent: true,
		Policies: []model.ConsulPolicy{
			{ID: model.GlobalManagementID, Name: "global-management", Description: "May do everything.", Rules: consulacl.Everything(consulacl.Write).HCL()},
			{ID: model.GlobalReadOnlyID, Name: "builtin/global-read-only", Description: "May read everything.", Rules: consulacl.Everything(consulacl.Read).HCL()},
		},
		Tokens: []model.ConsulToken{{AccessorID: model.AnonymousAccessor, SecretID: model.AnonymousSecret, Description: "Anonymous Token", CreateTime: now}},
	}
}

// ManagementToken returns a new token that may do everything.
func ManagementToken(secret model.Secret, description string) store.CreateConsulToken {
	return store.CreateConsulToken{Token: model.ConsulToken{
		AccessorID: model.NewID().String(), SecretID: secret, Description: description, CreateTime: model.Now(),
		Privileges: model.ConsulPrivileges{PolicyIDs: []string{model.GlobalManagementID}},
	}}
}

// addInitialToken counts as the bootstrap, so that nobody else can make the first token.
func (k *Keeper) addInitialToken(ctx context.Context, log store.Writer) error {
	s, secret := k.state.Snapshot(), k.acl.Tokens.InitialManagement
	if !k.acl.Enabled || secret == "" || store.ConsulTokensBySecret.First(s, secret.Hash()) != nil {
		return nil
	}
	bootstrap := &store.BootstrapConsul{CreateConsulToken: ManagementToken(secret, "Initial Management Token")}
	if done := store.ConsulBootstrapped.Get(s); done != nil {
		bootstrap.ResetIndex = done.ModifyIndex
	}
	_, err := log.Write(ctx, bootstrap)
	if errors.Is(err, model.ErrInvalid) { // another leader would fare no better
		k.logger.Error("cannot create acl.tokens.initial_management", "error", err)
		return nil
	}
	return err
}
