package node

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/driver/docker"
	"github.com/muster/muster/internal/model"
)

// openEngines adds a driver for each container engine, whether or not it is there now.
func (n *Node) openEngines(config Config) error {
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

// watchEngines keeps the fingerprint in step with them.
func (n *Node) watchEngines() {
	for _, d := range n.engines {
		d.Watch(func() {
			if !n.config.Denials.Offers(d.Name) { // it still looks after the runs that it has
				return
			}
			n.metaMu.Lock() // as does every change of the fingerprint
			defer n.metaMu.Unlock()
			n.fingerprint.Store(new(withDriver(n.Fingerprint(), d.Name, d.Fingerprint())))
			n.link.Refresh()
		})
	}
}

// withDriver replaces what a fingerprint says of a driver, whose attributes are the node's too.
func withDriver(f model.Fingerprint, name string, d model.Driver) model.Fingerprint {
	attributes := maps.Collect(f.Attributes.All())
	maps.DeleteFunc(attributes, func(key, _ string) bool { return strings.HasPrefix(key+".", "driver."+name+".") })
	maps.Insert(attributes, d.Attributes.All())
	if d.Detected {
		attributes["driver."+name] = "1"
	}
	f.Attributes, f.Drivers = model.NewLabels(attributes), maps.Clone(f.Drivers)
	f.Drivers[name] = d
	return f
}
