package node

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker"
	"github.com/muster/muster/internal/driver/exec"
	"github.com/muster/muster/internal/driver/rawexec"
	"github.com/muster/muster/internal/model"
)

// openDrivers makes every driver, whether or not it can be used here now.
func (n *Node) openDrivers() error {
	config := &n.config
	isolated, err := exec.New(config.Exec, n.supervisor, append(config.Private, config.StateDir, config.AllocDir)...)
	if err != nil {
		return err
	}
	n.host.Drivers = map[string]driver.Driver{
		rawexec.Name: rawexec.Driver{Enabled: config.RawExec, DeniedEnv: config.Denials.RawExecEnv, Supervisor: n.supervisor},
		exec.Name:    isolated,
	}
	for name, plugin := range config.Engines {
		d, err := docker.Open(docker.Options{
			Name: name, Plugin: plugin, StateDir: filepath.Join(config.StateDir, name), Ephemeral: config.Ephemeral,
			NodeID: n.ID(), Boot: n.host.Boot, Node: n.fingerprint.Load, Holds: n.Holds, Logger: n.logger,
		})
		if err != nil {
			return err
		}
		n.host.Drivers[name], n.engines = d, append(n.engines, d)
	}
	return nil
}

// watchEngines keeps the fingerprint in step with the container engines.
func (n *Node) watchEngines() {
	for _, d := range n.engines {
		d.Watch(func() {
			if !n.config.Denials.Offers(d.Name) { // it still looks after the runs that it has
				return
			}
			n.amend(func(f model.Fingerprint) model.Fingerprint { return withDriver(f, d.Name, d.Fingerprint()) })
		})
	}
}

// withDriver replaces what a fingerprint says of a driver, whose attributes are the node's too.
func withDriver(f model.Fingerprint, name string, d model.Driver) model.Fingerprint {
	attributes := f.Attributes.Map()
	maps.DeleteFunc(attributes, func(key, _ string) bool { return strings.HasPrefix(key+".", "driver."+name+".") })
	maps.Insert(attributes, d.Attributes.All())
	if d.Detected {
		attributes["driver."+name] = "1"
	}
	f.Attributes, f.Drivers = model.NewLabels(attributes), maps.Clone(f.Drivers)
	f.Drivers[name] = d
	return f
}
