package node

import (
	"context"
	"maps"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/mesh"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/node/template"
	"github.com/muster/muster/internal/version"
)

// A catalog is what "Consul" means to the node's jobs: the servers' own, or a Consul agent outside muster.
type catalog interface {
	// list takes up the services of a record that has been stored.
	list(*state.Record)
	// attributes describes it, for a node of a name.
	attributes(node string) map[string]string
	// templates is where templates read it.
	templates() template.Source
	// nameServers returns what lists those that answer for it, or nil if the agent does so itself.
	nameServers() func() []string
	// mesh is the group hook for Connect services.
	mesh() runner.Hook
	// run works until the context ends, once every record has been listed.
	run(context.Context)
}

func (n *Node) openCatalog(id model.ID) catalog {
	if n.config.Consul != nil {
		return openConsulAgent(n, id)
	}
	return builtIn{n}
}

// withCatalog adds what is known of the catalog to a fingerprint.
func (n *Node) withCatalog(f model.Fingerprint) model.Fingerprint {
	attributes := f.Attributes.Map()
	maps.DeleteFunc(attributes, func(name, _ string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "unique."), "consul.") })
	maps.Copy(attributes, n.catalog.attributes(f.Name))
	f.Attributes = model.NewLabels(attributes)
	return f
}

// builtIn is the servers' catalog, which follows from the node's reports.
type builtIn struct{ node *Node }

func (builtIn) list(*state.Record)           {}
func (builtIn) nameServers() func() []string { return nil }
func (builtIn) run(context.Context)          {}

func (b builtIn) attributes(node string) map[string]string {
	return map[string]string{"consul.version": version.Consul, "consul.datacenter": model.DatacenterOf(b.node.config.Region), "unique.consul.name": node}
}

func (b builtIn) templates() template.Source { return template.Source{Client: b.node.config.Discovery} }

func (b builtIn) mesh() runner.Hook {
	return mesh.Mesh{Datacenter: model.DatacenterOf(b.node.config.Region), Servers: b.node.servers, Consul: b.node.config.Discovery}.Hook
}
