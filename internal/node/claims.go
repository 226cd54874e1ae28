package node

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/model"
)

// IdentityPath is where the servers sign the identity of the node that asks.
const IdentityPath = "/v1/internal/node/identity"

// A signedIdentity is the claims of the node's JWT, and when two thirds of its life are over.
type signedIdentity struct {
	claims jsontext.Value
	due    time.Time
}

// Claims returns those of the node's identity. One is signed only when it is asked for,
// so a fleet that nobody asks costs the servers no signatures.
func (n *Node) Claims(ctx context.Context) (jsontext.Value, error) {
	if held := n.identity.Load(); held != nil && time.Now().Before(held.due) {
		return held.claims, nil
	}
	return n.RenewIdentity(ctx)
}

// RenewIdentity has the servers sign a new one, and returns its claims.
func (n *Node) RenewIdentity(ctx context.Context) (jsontext.Value, error) {
	token, err := n.askForIdentity(ctx)
	if err != nil {
		return nil, model.Unavailablef("cannot get the node's identity: %w", err)
	}
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	claims, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil {
		return nil, err
	}
	var life struct{ Iat, Exp int64 }
	if err := json.Unmarshal(claims, &life, model.JSON); err != nil {
		return nil, err
	}
	n.identity.Store(&signedIdentity{claims, time.Now().Add(time.Duration(life.Exp-life.Iat) * time.Second / 3 * 2)})
	return claims, nil
}

func (n *Node) askForIdentity(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+IdentityPath, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Nomad-Token", string(n.Token()))
	reply, err := n.config.API.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(reply.Body) // the status says enough without it
		return "", fmt.Errorf("%s: %s", reply.Status, text)
	}
	var signed struct{ JWT string }
	err = json.UnmarshalRead(reply.Body, &signed)
	return signed.JWT, err
}
