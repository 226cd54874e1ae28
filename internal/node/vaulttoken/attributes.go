package vaulttoken

import (
	"context"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

const attributesFile = "attributes.json"

// Attributes says that the node has Vault, and what was last learnt of it. That is
// remembered so that a restart during an outage fails no constraint of a running job.
func (k *Keeper) Attributes() map[string]string {
	attributes := map[string]string{model.VaultAttribute: "true"}
	_ = k.disk.read(attributesFile, &attributes) // there is none at first
	return attributes
}

// Probe waits until Vault describes itself, and reports whether it did before the context ended.
func (k *Keeper) Probe(ctx context.Context) bool {
	return retry.Do(ctx, func() error {
		attributes, err := k.vault.Attributes(ctx)
		if err != nil {
			return err
		}
		return k.disk.write(attributesFile, attributes)
	}, func(err error) { k.logger.Warn("Vault does not answer, so tasks that need it will wait", "error", err) }) == nil
}
