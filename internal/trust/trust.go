// Package trust is the leader's work on Consul's ACLs, config entries and CA.
package trust

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A Keeper does that work as one server's configuration asks.
type Keeper struct {
	state   *store.Store
	logger  *slog.Logger
	primary bool
	acl     config.DiscoveryACL
	ca      connect.Configuration
	entries []model.ConfigEntry
}

// NewKeeper refuses a configuration that could not be acted on, so that the fault shows at the start and not at an election.
func NewKeeper(cfg *config.Discovery, primary bool, state *store.Store, logger *slog.Logger) (_ *Keeper, err error) {
	k := &Keeper{state: state, logger: logger, primary: primary, acl: cfg.ACL}
	if k.ca, err = connect.ParseConfiguration(cfg.Connect.Provider, cfg.Connect.Settings); err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	for _, block := range cfg.ConfigEntries {
		var row model.ConfigEntry
		entry, err := configentry.Decode(document.Values(block.Entries))
		if err == nil {
			row, err = configentry.Row(entry)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: config_entries.bootstrap: %w", block.At, err)
		}
		k.entries = append(k.entries, row)
	}
	return k, nil
}

// Prepare writes what must be there before a new leader serves a request.
func (k *Keeper) Prepare(ctx context.Context, log store.Writer) error {
	if due, _ := k.TendACLs(k.state.Snapshot(), model.Now()); due != nil {
		if _, err := log.Write(ctx, due); err != nil {
			return err
		}
	}
	if !k.primary {
		return nil
	}
	return errors.Join(k.addInitialToken(ctx, log), k.addEntries(ctx, log))
}
