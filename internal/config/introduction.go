package config

import (
	"slices"
	"time"
)

// How a server treats a new node that has no valid introduction token.
const (
	AdmitAll     = "none"
	AdmitAndWarn = "warn"
	AdmitNone    = "strict"
)

// Introduction configures the tokens that let new nodes register.
type Introduction struct {
	// What becomes of a new node without an introduction token: "none", "warn" or "strict".
	Enforcement string `setting:"enforcement"`
	// How long such a token lasts unless its maker says.
	DefaultTTL time.Duration `setting:"default_identity_ttl"`
	// The longest that it may last.
	MaxTTL time.Duration `setting:"max_identity_ttl"`
}

func defaultIntroduction() Introduction {
	return Introduction{Enforcement: AdmitAll, DefaultTTL: 5 * time.Minute, MaxTTL: 30 * time.Minute}
}

func (l *loader) checkIntroduction() {
	i := l.agent.Server.ClientIntroduction
	if !slices.Contains([]string{AdmitAll, AdmitAndWarn, AdmitNone}, i.Enforcement) {
		l.refuse("server.client_introduction.enforcement", "must be none, warn or strict, not %q", i.Enforcement)
	}
	if i.DefaultTTL > i.MaxTTL {
		l.refuse("server.client_introduction.default_identity_ttl", "is %s, which is more than max_identity_ttl", i.DefaultTTL)
	}
}
