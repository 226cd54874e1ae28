package vault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/muster/muster/internal/model"
)

// maxReply is Vault's own default limit on a request.
const maxReply = 32 << 20

// Ask reads a path such as /v1/kv/a?version=2, or writes to it if there is a body. A refusal is an answer like any other.
func (c *Client) Ask(ctx context.Context, token Token, target string, body []byte) (status int, reply []byte, _ error) {
	address, err := url.ParseRequestURI(target)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var response *api.Response
	if logical, path := c.as(token).Logical(), strings.TrimPrefix(address.Path, "/v1/"); len(body) > 0 {
		response, err = logical.WriteRawWithContext(ctx, path, body)
	} else {
		response, err = logical.ReadRawWithDataWithContext(ctx, path, address.Query())
	}
	if response != nil {
		defer response.Body.Close()
	}
	if err = explain(err); response == nil || err != nil && !errors.Is(err, ErrRefused) && response.StatusCode != http.StatusNotFound {
		return 0, nil, err
	}
	reply, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	return response.StatusCode, reply, err
}

// RenewLease renews a secret's lease, or the token that it is, and returns how long it now has.
func (c *Client) RenewLease(ctx context.Context, token Token, secret *api.Secret) (time.Duration, error) {
	if secret.Auth != nil {
		return c.Renew(ctx, Token{Secret: model.Secret(secret.Auth.ClientToken), Namespace: token.Namespace})
	}
	renewed, err := c.as(token).Sys().RenewWithContext(ctx, secret.LeaseID, 0)
	if err != nil {
		return 0, explain(err)
	}
	if renewed == nil {
		return 0, fmt.Errorf("%w: its reply holds no lease", ErrRefused)
	}
	return time.Duration(renewed.LeaseDuration) * time.Second, nil
}
