// Package version names this build.
package version

import (
	"runtime/debug"
	"strings"
)

// latest is the last release, which a build that knows of no tag counts as.
const latest = "0.1.0"

// Muster is this build's release, as the Go tool has it from the tag or from "go install".
func Muster() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		if release, ok := strings.CutPrefix(build.Main.Version, "v"); ok && !strings.HasPrefix(release, "0.0.0-") {
			return release
		}
	}
	return latest + "+dev"
}

// Nomad is the release of Nomad whose job language and API muster follows.
// Nodes report it as nomad.version, which job files constrain on.
const Nomad = "1.11.3"

// Consul is the release of Consul whose API muster follows.
const Consul = "1.22.0"
