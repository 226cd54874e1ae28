package identity_test

import (
	"context"
	"encoding/base64"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A region is a store with a keyring and one allocation, of a dispatched job.
type region struct {
	*store.Store
	identity.Issuer
	mu    sync.Mutex
	alloc *model.Alloc
}

func newRegion(t *testing.T) *region {
	r := &region{Store: store.New()}
	r.Issuer = identity.Issuer{Keys: keyring.New(r.Store, nil, slog.New(slog.DiscardHandler)), Region: "west", Vault: config.VaultIdentity{
		Audience: []string{"vault.io"}, ExtraClaims: map[string]string{"who": "${job.id}/${vault.role}"},
	}}
	var keeping sync.WaitGroup
	keeping.Go(func() {
		_ = r.Keys.Keep(t.Context(), r, keyring.Schedule{Rotation: time.Hour, GCThreshold: time.Hour, GCInterval: time.Hour})
	})
	t.Cleanup(keeping.Wait)

	job := new(model.JobVersion)
	job.JobSpec = model.JobSpec{Namespace: "team", ID: "report/dispatch-1", ParentID: "report", TaskGroups: []*model.TaskGroup{{
		Name: "g", Tasks: []*model.Task{{
			Name: "t", Vault: &model.Vault{Role: "${task.name}"},
			Identity: &api.WorkloadIdentity{Name: "default", Audience: []string{"elsewhere"}},
		}},
	}}}
	r.alloc = &model.Alloc{ID: model.NewID(), NodeID: model.NewID(), Job: job, Group: "g"}
	r.edit(func(*model.Alloc) {})
	return r
}

func (r *region) Write(_ context.Context, c store.Command) (uint64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	index := r.Snapshot().Index + 1
	return index, r.Apply(store.Logged{Entry: store.NewEntry(c), Index: index})[0]
}

func (r *region) edit(change func(*model.Alloc)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alloc = new(*r.alloc)
	change(r.alloc)
	r.Update(func(tx *table.Tx) {
		_ = tx.Step(tx.Index+1, func() error { store.Allocs.Put(tx, r.alloc); return nil })
	})
}

func (r *region) sign(t *testing.T, name string) model.Secret {
	id, err := r.ForTask(t.Context(), r.Snapshot(), r.alloc.NodeID, r.alloc.ID, "t", name)
	require.NoError(t, err)
	return model.Secret(id.JWT)
}

func TestOnlyItsNodeGetsAnIdentityThatTheTaskHas(t *testing.T) {
	r := newRegion(t)
	_, err := r.ForTask(t.Context(), r.Snapshot(), model.NewID(), r.alloc.ID, "t", "default")
	require.ErrorIs(t, err, model.ErrNotFound)
	_, err = r.ForTask(t.Context(), r.Snapshot(), r.alloc.NodeID, r.alloc.ID, "t", "undeclared")
	require.ErrorIs(t, err, model.ErrInvalid)
	_, err = r.ForTask(t.Context(), r.Snapshot(), r.alloc.NodeID, r.alloc.ID, "other", "default")
	require.ErrorIs(t, err, model.ErrInvalid)
}

func TestIdentityLastsUntilTheEndIsKnown(t *testing.T) {
	r := newRegion(t)
	token := r.sign(t, model.OwnIdentity)
	r.edit(func(a *model.Alloc) { a.Desired = model.DesiredStop })
	workload, err := identity.Verify(r.Snapshot(), token)
	require.NoError(t, err)
	require.Equal(t, &model.Workload{Namespace: "team", JobID: "report", Group: "g", Task: "t", AllocID: r.alloc.ID, NodeID: r.alloc.NodeID}, workload)

	for _, status := range []model.ClientStatus{model.AllocComplete, model.AllocFailed, model.AllocLost} {
		r.edit(func(a *model.Alloc) { a.Status = status })
		_, err = identity.Verify(r.Snapshot(), token)
		require.ErrorIs(t, err, model.ErrForbidden)
		_, err = r.ForTask(t.Context(), r.Snapshot(), r.alloc.NodeID, r.alloc.ID, "t", "default")
		require.ErrorIs(t, err, model.ErrNotFound)
	}
}

func TestWhatIsNoTokenForMuster(t *testing.T) {
	r := newRegion(t)
	servers, err := r.ForServers(t.Context())
	require.NoError(t, err)
	noTask, err := r.Sign(t.Context(), r.Standard("something", []string{model.OwnAudience}, 0))
	require.NoError(t, err)
	claims := strings.Split(string(r.sign(t, model.OwnIdentity)), ".")[1]
	for name, token := range map[string]model.Secret{
		"another audience":   r.sign(t, "default"),
		"Vault's":            r.sign(t, model.VaultIdentity),
		"the servers'":       servers,
		"one with no task":   noTask,
		"another region's":   newRegion(t).sign(t, model.OwnIdentity),
		"one with no signer": model.Secret(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + claims + "."),
	} {
		_, err := identity.Verify(r.Snapshot(), token)
		require.ErrorIs(t, err, model.ErrForbidden, name)
	}
}

func TestExtraClaimsLeaveAJobsTextAlone(t *testing.T) {
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(string(newRegion(t).sign(t, model.VaultIdentity)), ".")[1])
	require.NoError(t, err)
	require.Contains(t, string(claims), `"extra_claims":{"who":"report/${task.name}"}`)
	require.Contains(t, string(claims), `"sub":"west:team:report:g:t:vault_default"`)
}
