// Package version names this build.
package version

// Muster is this build's release.
const Muster = "0.1.0"

// Nomad is the release of Nomad whose job language and API muster follows.
// Nodes report it as nomad.version, which job files constrain on.
const Nomad = "1.11.3"

// Consul is the release of Consul whose API muster follows.
const Consul = "1.22.0"
