package store

import (
	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// AutopilotConfig exists from Found on.
var AutopilotConfig = defineSingle[model.AutopilotConfig]("autopilot-config")

var _ = command[*SetAutopilotConfig]("autopilot-config.set", Operator)

// SetAutopilotConfig replaces autopilot's settings.
type SetAutopilotConfig struct {
	Config model.AutopilotConfig
	CAS    *uint64 // if set, the ModifyIndex that they must have

	Updated bool `msg:"-"`
}

func (c *SetAutopilotConfig) apply(tx *Tx) error {
	if err := c.Config.Validate(); err != nil {
		return err
	}
	if c.Updated = c.CAS == nil || *c.CAS == AutopilotConfig.Get(tx).ModifyIndex; c.Updated {
		AutopilotConfig.Put(tx, new(c.Config))
	}
	return nil
}
