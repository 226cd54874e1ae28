package node

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/node/template"
	"github.com/muster/muster/internal/retry"
)

// describeInterval is how soon the node's attributes follow an upgrade of Consul.
const describeInterval = 15 * time.Second

// A consulAgent is the catalog of a Consul agent outside muster.
type consulAgent struct {
	node      *Node
	link      *consullink.Link
	registrar *consullink.Registrar
	source    template.Source

	// The description is kept in a file, so that a restart during an outage fails no constraint of a running job.
	description atomic.Pointer[consullink.Description]
	file        string
	failing     bool
}

func openConsulAgent(n *Node, id model.ID) *consulAgent {
	config := &n.config
	c := &consulAgent{
		node: n, link: config.Consul, registrar: config.Consul.Registrar(id.String()), file: filepath.Join(config.StateDir, "consul.json"),
		source: template.Source{Client: config.Consul.Client(config.Template.UseConsulToken), Foreign: true},
	}
	var known consullink.Description
	if text, err := os.ReadFile(c.file); err == nil {
		_ = json.Unmarshal(text, &known) // without it, Consul has to answer first
	}
	c.description.Store(&known)
	c.describe(n.ctx) // before any task can refer to an attribute
	return c
}

func (c *consulAgent) list(record *state.Record) {
	id := record.Alloc.ID
	c.registrar.Offer(id.String(), services.Offer(record), func(news consullink.News) {
		if a, err := c.node.find(id); err == nil {
			a.Hear(record, news)
		}
	})
}

func (c *consulAgent) attributes(string) map[string]string { return c.description.Load().Attributes }

func (c *consulAgent) templates() template.Source { return c.source }

func (c *consulAgent) nameServers() func() []string {
	return func() []string { return c.description.Load().DNS }
}

func (c *consulAgent) mesh() runner.Hook {
	return func(_ context.Context, s *runner.Scope) error {
		for service := range s.Alloc().TaskGroup().AllServices() {
			if service.Connect != nil && (service.Connect.Native || service.Connect.SidecarService != nil) && !s.Resumed() {
				return fmt.Errorf("service %q uses connect, which needs the built-in catalog, and this node's consul.address names another", service.Name)
			}
		}
		return nil
	}
}

func (c *consulAgent) run(ctx context.Context) {
	c.node.wg.Go(func() {
		for retry.Sleep(ctx, describeInterval) {
			if c.describe(ctx) {
				c.node.amend(c.node.withCatalog)
			}
		}
	})
	if c.registrar.Run(ctx); c.node.config.Ephemeral {
		c.registrar.Withdraw()
	}
}

// describe reports whether Consul has said something new of itself.
func (c *consulAgent) describe(ctx context.Context) bool {
	fresh, err := c.link.Describe(ctx)
	if err != nil && !c.failing && ctx.Err() == nil {
		c.node.logger.Warn("Consul does not describe itself, so the node's consul attributes and tasks' .consul names stay as they were", "error", err)
	}
	if c.failing = err != nil; c.failing || reflect.DeepEqual(&fresh, c.description.Load()) {
		return false
	}
	c.description.Store(&fresh)
	text, _ := json.Marshal(fresh) // text cannot fail
	if err := atomicfile.Write(c.file, text); err != nil {
		c.node.logger.Warn("cannot record what Consul says of itself", "error", err)
	}
	return true
}
