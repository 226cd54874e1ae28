package agent

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi"
)

// issueFirstTokens leaves in a new cluster's folder all that its operator needs next. Nobody
// else on the machine gets the time to bootstrap the ACLs, and no secret passes through the log.
func (a *Agent) issueFirstTokens(ctx context.Context) error {
	dir, management := a.config.TokensDir(), model.NewSecret()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	keep := func(name, token string) error {
		return renameio.WriteFile(filepath.Join(dir, name), []byte(token+"\n"), 0o600)
	}
	if a.config.ACL.Enabled {
		if err := keep("management", string(management)); err != nil { // first, or a crash could lose it
			return err
		}
		if err := a.put(ctx, "/v1/acl/bootstrap", "", map[string]string{"BootstrapSecret": string(management)}, new(struct{})); err != nil {
			return err
		}
	}
	for _, role := range []model.JoinRole{model.JoinAsNode, model.JoinAsServer} {
		var reply struct{ Token string }
		if err := a.put(ctx, "/v1/join-tokens", management, map[string]string{"Role": string(role)}, &reply); err != nil {
			return err
		}
		if err := keep("join-"+string(role), reply.Token); err != nil {
			return err
		}
	}
	return nil
}

func (a *Agent) put(ctx context.Context, path string, token model.Secret, fields map[string]string, reply any) error {
	body, _ := json.Marshal(fields) // text cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://agent"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Nomad-Token", string(token))
	response, err := a.client(nomadapi.FaceName).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", path, why)
	}
	return json.UnmarshalRead(response.Body, reply)
}
