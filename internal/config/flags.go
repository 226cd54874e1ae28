package config

import (
	"errors"
	"flag"
)

// Flags defines the flags of `agent`. Once they are parsed, load returns the configuration and its warnings.
func Flags(*flag.FlagSet) (load func() (*Agent, []string, error)) {
	return func() (*Agent, []string, error) { return nil, nil, errors.ErrUnsupported }
}

// Dev is the configuration of `agent -dev`.
func Dev() *Agent { return &Agent{DevMode: true} }
