package gc

import (
	"context"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// reapTokens deletes the ACL tokens that had expired by a time. Global ones are for the authoritative region to delete.
func reapTokens(ctx context.Context, state *store.Snapshot, log store.Writer, by model.Instant, authoritative bool) error {
	var expired []model.ID
	for token := range store.ACLTokensByExpiry.All(state) {
		if !token.Expired(by) {
			break
		}
		if authoritative || !token.Global {
			expired = append(expired, token.AccessorID)
		}
	}
	for accessors := range slices.Chunk(expired, batch) {
		if _, err := log.Write(ctx, &store.DeleteACLTokens{AccessorIDs: accessors}); err != nil {
			return err
		}
	}
	return nil
}
