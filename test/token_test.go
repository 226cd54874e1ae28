package test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

const aclsOn = "\nacl { enabled = true }\n"

func (a *agent) makeToken(token api.ACLToken) *api.ACLToken {
	made, _, err := a.API.ACLTokens().Create(&token, nil)
	must(a.t, err)
	return made
}

// knows passes if a secret is good in the agent's own region.
func (a *agent) knows(secret string) error {
	_, _, err := a.API.ACLTokens().Self(&api.QueryOptions{AuthToken: secret})
	return err
}

func TestACLRoutesSayWhenACLsAreOff(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer)
	refusedWith(t, a.bootstrap(), "400 (ACL support disabled)")
	_, err := a.API.Raw().Query("/v1/operator/replication/acl-tokens", new(struct{}), nil)
	refusedWith(t, err, "400 (ACL support disabled)")
}

func TestBootstrapIsResetOnceByAFile(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn)
	first := a.Token
	a.Stop()
	a.Start()
	err := a.bootstrap()
	require.ErrorContains(t, err, "already done")
	index := regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(err.Error())[1]
	reset := func(text string) {
		must(t, os.WriteFile(filepath.Join(a.Dir, "data/server/acl-bootstrap-reset"), []byte(text), 0o600))
	}
	reset("soon")
	refusedWith(t, a.bootstrap(), "must hold the reset index")
	reset(index + "0")
	refusedWith(t, a.bootstrap(), "Invalid bootstrap reset index")

	const chosen = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
	reset("\ufeff" + index + "\r\n")
	must(t, a.command("\ufeff"+chosen+"\r\n", "acl", "bootstrap", "-").Run())
	must(t, errors.Join(a.knows(chosen), a.knows(first)))
	refusedWith(t, a.bootstrap(), "Invalid bootstrap reset index")
}

func TestTokensExpireAndAreReapedWithoutShowingTheirSecrets(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+`
acl {
  enabled                  = true
  token_min_expiration_ttl = "1ms"
}
server {
  job_gc_interval        = "100ms"
  acl_token_gc_threshold = "0s"
}`)
	lasting := a.makeToken(api.ACLToken{Type: "management", ExpirationTTL: time.Hour})
	brief := a.makeToken(api.ACLToken{Type: "management", ExpirationTTL: time.Millisecond, Global: true})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := a.API.EventStream().Stream(ctx, map[api.Topic][]string{"ACLToken": {brief.AccessorID}}, 1, nil)
	must(t, err)
	for _, want := range []string{"ACLTokenUpserted", "ACLTokenDeleted"} {
		batch := <-stream
		require.NotNil(t, batch, want)
		must(t, batch.Err)
		require.Equal(t, want, batch.Events[0].Type)
		require.Contains(t, fmt.Sprint(batch.Events[0].Payload), brief.AccessorID)
		require.NotContains(t, fmt.Sprint(batch.Events[0].Payload), brief.SecretID)
	}
	refusedWith(t, a.knows(brief.SecretID), "403")
	must(t, a.knows(lasting.SecretID))
	require.NotRegexp(t, strings.Join([]string{a.Token, brief.SecretID, lasting.SecretID}, "|"), a.Log())
}

func TestAOneTimeTokenBuysOneToken(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn)
	holder := a.makeToken(api.ACLToken{Type: "client", Policies: []string{"any"}})
	issue := func() string {
		once, _, err := a.API.ACLTokens().UpsertOneTimeToken(&api.WriteOptions{AuthToken: holder.SecretID})
		must(t, err)
		return once.OneTimeSecretID
	}
	replaced, once := issue(), issue()
	_, _, err := a.API.ACLTokens().ExchangeOneTimeToken(replaced, nil)
	refusedWith(t, err, "403")

	var bought atomic.Int32
	var trying sync.WaitGroup
	for range 8 {
		trying.Go(func() {
			if token, _, err := a.API.ACLTokens().ExchangeOneTimeToken(once, nil); err == nil && token.SecretID == holder.SecretID {
				bought.Add(1)
			}
		})
	}
	trying.Wait()
	require.EqualValues(t, 1, bought.Load())
}

func TestNodesAreIntroduced(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "server {\n client_introduction { enforcement = \"strict\" }\n}", "")
	server := r.servers[0]
	node := r.start(fmt.Sprintf("client {\n enabled = true\n node_pool = \"edge\"\n servers = [%q]\n}", server.rpc()))
	introduce := func(flags ...string) {
		token, err := server.command("", append([]string{"node", "intro", "create"}, flags...)...).Output()
		must(t, err)
		must(t, os.WriteFile(filepath.Join(node.Dir, "data/client/intro_token.jwt"), token, 0o600))
	}
	refused := func(reason string) {
		eventually(t, func() error {
			if !strings.Contains(node.Log(), reason) {
				return fmt.Errorf("the node has not been told %q", reason)
			}
			return nil
		})
	}
	pools := []string{"node", "status", "-t", "{{range .}}{{.NodePool}} {{.Status}}{{end}}"}
	refused("no introduction token")
	introduce()
	refused("is for the pool")
	introduce("-node-pool", "edge", "-node-name", "other")
	refused("is for a node named")
	server.await("\n", pools...)
	introduce("-node-pool", "edge", "-node-name", node.Name)
	server.await("edge ready\n", pools...)

	// Its own secret brings it back, but not into another pool.
	must(t, os.Remove(filepath.Join(node.Dir, "data/client/intro_token.jwt")))
	_, err := server.API.NodePools().Register(&api.NodePool{Name: "edge", NodeIdentityTTL: time.Hour}, nil)
	must(t, err)
	node.Stop()
	node.configure("4-class.hcl", `client { node_class = "back" }`)
	node.Start()
	server.await("back\n", "node", "status", "-t", "{{range .}}{{.NodeClass}}{{end}}")
	identity, err := node.API.Nodes().Identity().Get(&api.NodeIdentityGetRequest{}, nil)
	must(t, err)
	require.Equal(t, time.Hour.Seconds(), identity.Claims["exp"].(float64)-identity.Claims["iat"].(float64))
	node.Stop()
	node.configure("4-class.hcl", "name = \"mover\"\nclient { node_pool = \"prod\" }")
	node.Start()
	refused(`mover\" may not register`)
}

func TestAHashFollowsAnObjectsContent(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+withACLs)
	type object struct {
		ID, AccessorID string
		Hash           []byte
		RulesJSON      struct{ Node struct{ Policy string } }
	}
	put := func(path, body string) (reply object) {
		must(t, failureOf(a.API.Raw().Write("/v1/acl/"+path, json.RawMessage(body), &reply, nil)))
		return reply
	}
	get := func(path string) (reply object) {
		must(t, json.Unmarshal([]byte(a.get("/v1/acl/"+path)), &reply))
		return reply
	}
	policy := func(rules string) object {
		a.tokenFor("p", rules)
		return get("policy/p")
	}
	read := policy(`node { policy = "read" }`)
	require.Equal(t, "read", read.RulesJSON.Node.Policy)
	require.NotEqual(t, read.Hash, policy("").Hash)
	require.Equal(t, read, policy(`node { policy = "read" }`))

	role := put("role", `{"Name": "r", "Policies": [{"Name": "p"}]}`)
	token := put("token", `{"Type": "management", "Policies": []}`)
	method := put("auth-method", `{"Name": "m", "Type": "JWT", "TokenLocality": "local", "MaxTokenTTL": "1h",
		"Config": {"JWKSURL": "http://127.0.0.1:1/keys", "BoundIssuer": []}}`)
	rule := put("binding-rule", `{"AuthMethod": "m", "BindType": "management"}`)
	for _, c := range []struct {
		list, path string
		want       object
	}{
		{"policies", "policy/p", read},
		{"roles", "role/" + role.ID, role},
		{"tokens", "token/" + token.AccessorID, token},
		{"auth-methods", "auth-method/m", method},
		{"binding-rules", "binding-rule/" + rule.ID, rule},
	} {
		require.Len(t, c.want.Hash, 32, c.path)
		require.Equal(t, c.want, get(c.path))
		require.Contains(t, a.get("/v1/acl/"+c.list), base64.StdEncoding.EncodeToString(c.want.Hash))
	}
}

func TestTheKeySetIsCachedBriefly(t *testing.T) {
	t.Parallel()
	reply, err := http.Get(startAgent(t, loneServer).URL + "/.well-known/jwks.json")
	must(t, err)
	must(t, reply.Body.Close())
	require.Equal(t, "max-age=60", reply.Header.Get("Cache-Control"))
}
