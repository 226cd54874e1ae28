package server

import (
	"log/slog"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/model"
)

// vetting judges the nodes that are new to the region or to their pool.
func (s *Server) vetting(enforcement string, logger *slog.Logger) func(model.Secret, *model.Fingerprint) error {
	return func(token model.Secret, node *model.Fingerprint) error {
		if enforcement == config.AdmitAll {
			return nil
		}
		err := identity.CheckIntroduction(s.Store.Snapshot(), token, node)
		if err != nil && enforcement == config.AdmitNone {
			return model.Forbiddenf("node %q may not register: %w", node.Name, err)
		} else if err != nil {
			logger.Warn("admitted a node that was not introduced", "node", node.Name, "reason", err)
		}
		return nil
	}
}
