package configentry

import (
	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
)

// Require refuses a grant that may not read, or may not write, an entry.
func Require(g *consulacl.Grant, level consulacl.Level, key model.ConfigKey) error {
	reading := level == consulacl.Read
	switch key.Kind {
	case api.ServiceIntentions:
		return g.Require(level, consulacl.Intention, key.Name)
	case api.ServiceDefaults, api.ServiceResolver, api.ServiceRouter, api.ServiceSplitter:
		return g.Require(level, consulacl.Service, key.Name)
	case api.IngressGateway, api.TerminatingGateway, api.APIGateway:
		if reading {
			return g.Require(level, consulacl.Service, key.Name)
		}
	case api.ProxyDefaults, api.MeshConfig:
		if reading { // every proxy needs them
			return nil
		}
	case api.JWTProvider:
		if reading && g.MayAny(consulacl.Write, consulacl.Service) {
			return nil
		}
	}
	return g.Require(level, consulacl.Mesh, "")
}
