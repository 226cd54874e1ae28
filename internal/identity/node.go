package identity

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// introduction starts the subject of a JWT that lets new nodes register.
const introduction = "node-introduction"

// nodeClaims are under Nomad's names.
type nodeClaims struct {
	jwt.Claims
	ID         string `json:"nomad_node_id,omitempty"`
	Name       string `json:"nomad_node_name,omitempty"`
	Pool       string `json:"nomad_node_pool"`
	Datacenter string `json:"nomad_node_datacenter,omitempty"`
	Class      string `json:"nomad_node_class,omitempty"`
}

func (i *Issuer) aboutNode(kind, pool, node string, ttl time.Duration) jwt.Claims {
	return i.Standard(strings.Join([]string{kind, i.Region, pool, node, "default"}, ":"), []string{model.OwnAudience}, ttl)
}

// ForNode signs what the servers know of a node, for as long as its pool says.
func (i *Issuer) ForNode(ctx context.Context, state table.Reader, id model.ID) (model.Secret, error) {
	node := store.Nodes.Get(state, id)
	if node == nil {
		return "", model.NotFoundf("node not found")
	}
	ttl := cmp.Or(cmp.Or(store.Pools.Get(state, node.NodePool), new(model.NodePool)).NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	return i.Sign(ctx, nodeClaims{
		Claims: i.aboutNode("node", node.NodePool, id.String(), ttl),
		ID:     id.String(), Pool: node.NodePool, Datacenter: node.Datacenter, Class: node.NodeClass,
	})
}

// Introduce signs a JWT that lets nodes into a pool: those of one name, or with none any.
func (i *Issuer) Introduce(ctx context.Context, pool, name string, ttl time.Duration) (model.Secret, error) {
	return i.Sign(ctx, nodeClaims{Claims: i.aboutNode(introduction, pool, name, ttl), Pool: pool, Name: name})
}

// CheckIntroduction refuses a node that the JWT does not let in.
func CheckIntroduction(state table.Reader, token model.Secret, node *model.Fingerprint) error {
	if token == "" {
		return model.Forbiddenf(`it has no introduction token; make one with "node intro create"`)
	}
	var claims nodeClaims
	switch err := Open(state, token, &claims); {
	case err != nil:
		return model.Forbiddenf("its introduction token is refused: %w", err)
	case !strings.HasPrefix(claims.Subject, introduction+":") || claims.Pool == "":
		return model.Forbiddenf("its token is not an introduction token")
	case claims.Pool != node.NodePool:
		return model.Forbiddenf("its introduction token is for the pool %q, not %q", claims.Pool, node.NodePool)
	case cmp.Or(claims.Name, node.Name) != node.Name:
		return model.Forbiddenf("its introduction token is for a node named %q", claims.Name)
	}
	return nil
}
