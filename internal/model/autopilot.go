package model

import "time"

//go:generate go tool msgp -io=false -tests=false

// AutopilotConfig says how a region's leader looks after the set of servers.
type AutopilotConfig struct {
	CleanupDeadServers bool
	// A server is healthy while it is within these of the leader.
	LastContactThreshold time.Duration
	MaxTrailingLogs      uint64
	// MinQuorum is the number of voters that autopilot never goes below.
	MinQuorum uint
	// ServerStabilizationTime is how long a server's health has to last before it counts.
	ServerStabilizationTime time.Duration
	EnableRedundancyZones   bool
	DisableUpgradeMigration bool
	EnableCustomUpgrades    bool
	Stamp
}

// Validate refuses settings under which no server could be healthy.
func (c *AutopilotConfig) Validate() error {
	switch {
	case c.LastContactThreshold <= 0:
		return Invalidf("LastContactThreshold must be above 0, not %v", c.LastContactThreshold)
	case c.ServerStabilizationTime < 0:
		return Invalidf("ServerStabilizationTime cannot be negative")
	}
	return nil
}
