// Package trust is the leader's work on Consul's ACLs, config entries and CA.
package trust

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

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
	entries atomic.Pointer[[]model.ConfigEntry]
}

// NewKeeper refuses a configuration that could not be acted on, so that the fault shows at the start and not at an election.
func NewKeeper(cfg *config.Discovery, primary bool, state *store.Store, logger *slog.Logger) (_ *Keeper, err error) {
	k := &Keeper{state: state, logger: logger, primary: primary, acl: cfg.ACL}
	if k.ca, err = connect.ParseConfiguration(cfg.Connect.Provider, cfg.Connect.Settings); err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	return k, k.SetEntries(cfg.ConfigEntries)
}

// Validate refuses what NewKeeper would.
func Validate(cfg *config.Discovery) error {
	_, err := NewKeeper(cfg, false, nil, nil)
	return err
}

// SetEntries replaces the config entries that are to exist.
func (k *Keeper) SetEntries(blocks config.Blocks) error {
	var rows []model.ConfigEntry
	for _, block := range blocks {
		var row model.ConfigEntry
		entry, err := configentry.Decode(document.Values(block.Entries))
		if err == nil {
			row, err = configentry.Row(entry)
		}
		if err != nil {
			return fmt.Errorf("%s: config_entries.bootstrap: %w", block.At, err)
		}
		rows = append(rows, row)
	}
	k.entries.Store(&rows)
	return nil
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
	return errors.Join(k.addInitialToken(ctx, log), k.AddEntries(ctx, log))
}
