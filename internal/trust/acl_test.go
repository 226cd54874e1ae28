package trust

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func TestExpiredTokensAreRefusedAndThenDeleted(t *testing.T) {
	for _, primary := range []bool{true, false} {
		state := store.New()
		apply := func(command store.Command) {
			require.NoError(t, state.Apply(store.Logged{Entry: store.NewEntry(command), Index: state.Snapshot().Index + 1})[0])
		}
		keeper, err := NewKeeper(&config.Discovery{ACL: config.DiscoveryACL{Enabled: true}}, primary, state, slog.Default())
		require.NoError(t, err)
		now := model.Now()
		apply(&store.CopyConsulACLs{Tokens: []model.ConsulToken{
			{AccessorID: "global", SecretID: "1", ExpirationTime: now - 2},
			{AccessorID: "local", SecretID: "2", ExpirationTime: now - 1, Local: true},
			{AccessorID: "young", SecretID: "3", ExpirationTime: now.Add(time.Hour)},
		}})
		_, err = access.Consul{}.Resolve(state.Snapshot(), "1")
		assert.EqualError(t, err, "ACL not found")

		due, next := keeper.TendACLs(state.Snapshot(), now)
		for ; due != nil; due, next = keeper.TendACLs(state.Snapshot(), now) {
			apply(due)
		}
		assert.Equal(t, now.Add(time.Hour), next)
		for accessor, kept := range map[string]bool{"global": !primary, "local": false, "young": true, model.AnonymousAccessor: true} {
			assert.Equal(t, kept, store.ConsulTokens.Get(state.Snapshot(), accessor) != nil, accessor)
		}
		assert.Zero(t, store.ConsulTokens.Len(state.Redacted()))
	}
}
