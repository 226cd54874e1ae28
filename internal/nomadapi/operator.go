package nomadapi

import (
	"crypto/ed25519"
	"encoding/base64"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) operatorRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/status/leader", At: route.AnyServer, Do: route.Do(func(*route.Request) (string, error) { return a.Cluster.Leader(), nil })},
		{Get: "/v1/status/peers", At: route.AnyServer, Do: route.Do(func(*route.Request) ([]string, error) { return a.Cluster.Peers(), nil })},
		{Get: "/v1/regions", At: route.AnyServer, Do: route.Do(func(r *route.Request) ([]string, error) { return r.Regions(), nil })},
		{Get: "/.well-known/jwks.json", Do: route.Read(readKeySet)},
	}
}

// A keySet is the cluster's public keys, in the form of RFC 8037.
type keySet struct {
	Keys []publicKey `json:"keys"`
}

type publicKey struct {
	ID        model.ID `json:"kid"`
	Type      string   `json:"kty"`
	Curve     string   `json:"crv"`
	Algorithm string   `json:"alg"`
	Use       string   `json:"use"`
	X         string   `json:"x"`
}

func readKeySet(_ *route.Request, s *store.Snapshot) (set keySet, _ error) {
	if cluster := store.Cluster.Get(s); cluster != nil {
		public := ed25519.NewKeyFromSeed(cluster.SigningKey[:]).Public().(ed25519.PublicKey)
		set.Keys = []publicKey{{cluster.ID, "OKP", "Ed25519", "EdDSA", "sig", base64.RawURLEncoding.EncodeToString(public)}}
	}
	return set, nil
}
