package model

import "cmp"

//go:generate go tool msgp -io=false -tests=false

// A ConfigKey names a config entry.
type ConfigKey struct{ Kind, Name string }

// Compare orders keys by kind and then name.
func (k ConfigKey) Compare(other ConfigKey) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}

// A ConfigEntry is one of Consul's config entries, as the JSON whose shape compatibility fixes.
type ConfigEntry struct {
	Kind string
	Name string
	Body string
	Stamp
}

// Key names the entry.
func (e *ConfigEntry) Key() ConfigKey { return ConfigKey{e.Kind, e.Name} }
