package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var vaultRoutes = []route.Route{
	{Get: "/v1/operator/upgrade-check/vault-workload-identity", Allow: scope(acl.OperatorScope, acl.Read), Do: route.Read(checkVaultUpgrade)},
	{Get: "/v1/operator/vault/accessors", Allow: management, Do: route.Read(listVaultAccessors)},
	{Put: "/v1/internal/vault/accessor", Allow: anyNode, Do: route.With(recordVaultAccessor)},
	{Put: "/v1/internal/vault/accessor/forget", Allow: anyNode, Do: route.With(forgetVaultAccessors)},
}

type vaultUpgradeReply struct {
	JobsWithoutVaultIdentity, OutdatedNodes [0]struct{}
	VaultTokens                             []struct{}
	Index                                   uint64
	queryMeta
}

// checkVaultUpgrade has nothing to list: every task logs in to Vault with an identity.
func checkVaultUpgrade(_ *route.Request, s *store.Snapshot) (vaultUpgradeReply, error) {
	return vaultUpgradeReply{Index: s.Index, queryMeta: queryMeta{KnownLeader: true}}, nil
}

func listVaultAccessors(r *route.Request, s *store.Snapshot) ([]*model.VaultAccessor, error) {
	rows, index := store.VaultAccessors.All(s), store.VaultAccessorsByAlloc
	text := r.Query.Get("alloc_id")
	if text == "" {
		text, index = r.Query.Get("node_id"), store.VaultAccessorsByNode
	}
	if text != "" {
		id, err := model.ParseID(text)
		if err != nil {
			return nil, err
		}
		rows = index.Of(s, id)
	}
	return slices.AppendSeq([]*model.VaultAccessor{}, rows), nil
}

func recordVaultAccessor(r *route.Request, accessor *model.VaultAccessor) (struct{}, error) {
	accessor.NodeID = grant(r).Node
	_, err := r.Write(&store.RecordVaultAccessor{Accessor: *accessor})
	return struct{}{}, err
}

func forgetVaultAccessors(r *route.Request, body *struct{ Accessors []string }) (struct{}, error) {
	node, state := grant(r).Node, r.State()
	own := slices.DeleteFunc(body.Accessors, func(accessor string) bool {
		row := store.VaultAccessors.Get(state, accessor)
		return row == nil || row.NodeID != node
	})
	if len(own) == 0 {
		return struct{}{}, nil
	}
	_, err := r.Write(&store.ForgetVaultAccessors{Accessors: own})
	return struct{}{}, err
}
