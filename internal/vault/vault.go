// Package vault makes the few requests of Vault that the tokens of tasks need.
package vault

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/pki"
)

// The kinds of failure that another try will not mend.
var (
	// ErrRefused means that Vault understood the request and said no.
	ErrRefused = errors.New("refused by Vault")
	// ErrGone means that the token has expired or was revoked. It is a kind of ErrRefused.
	ErrGone = fmt.Errorf("%w: the token is no longer valid", ErrRefused)
)

const requestTimeout = 30 * time.Second

// A Client has no token of its own.
type Client struct {
	Config config.Vault
	api    atomic.Pointer[api.Client]
}

// New reads the TLS files, and asks Vault nothing. It returns nil if Vault is not enabled.
func New(cfg config.Vault) (*Client, error) {
	if !cfg.Enabled {
		return nil, nil
	}
	c := &Client{Config: cfg}
	use, err := c.PrepareTLS(cfg)
	if err != nil {
		return nil, err
	}
	use()
	return c, nil
}

// PrepareTLS reads the TLS files of a configuration, and returns what has the client use them from then on.
func (c *Client) PrepareTLS(cfg config.Vault) (use func(), _ error) {
	// Not api.DefaultConfig, by which the agent's environment could send identities elsewhere.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		MaxConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
	own := &api.Config{Address: c.Config.Address, Timeout: requestTimeout, HttpClient: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the library follows a standby's
	}}
	if err := ConfigureTLS(own, api.TLSConfig{
		CACert: cfg.CAFile, CAPath: cfg.CAPath, ClientCert: cfg.CertFile, ClientKey: cfg.KeyFile,
		TLSServerName: cfg.TLSServerName, Insecure: cfg.TLSSkipVerify,
	}); err != nil {
		return nil, fmt.Errorf("cannot read the TLS files of the vault block: %w", err)
	}
	client, err := api.NewClient(own)
	if err != nil {
		return nil, fmt.Errorf("cannot make a client for Vault: %w", err)
	}
	return func() { c.api.Store(client) }, nil
}

// ConfigureTLS is the library's method, but takes files with a byte order mark.
func ConfigureTLS(client *api.Config, settings api.TLSConfig) error {
	files, err := pki.ReadClientFiles(settings.CACert, settings.ClientCert, settings.ClientKey)
	if err != nil {
		return err
	}
	if files.Cert != nil || files.Key != nil {
		pair, err := tls.X509KeyPair(files.Cert, files.Key)
		if err != nil {
			return err
		}
		// It is sent whatever CAs Vault lists, as the library would.
		client.HttpClient.Transport.(*http.Transport).TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &pair, nil
		}
	}
	settings.CACertBytes, settings.CACert, settings.ClientCert, settings.ClientKey = files.CA, "", "", ""
	return client.ConfigureTLS(&settings)
}

// A Token is what a login yields.
type Token struct {
	Secret    model.Secret
	Accessor  string // empty for a batch token, which cannot be revoked
	Namespace string
	TTL       time.Duration // 0 if it never expires
	Renewable bool
}

// Login trades a JWT for a token. An empty role is the auth method's default.
func (c *Client) Login(ctx context.Context, namespace, role string, jwt model.Secret) (Token, error) {
	login := path.Join("auth", c.Config.JWTAuthBackendPath, "login")
	reply, err := c.as(Token{Namespace: namespace}).Logical().WriteWithContext(ctx, login, map[string]any{"role": role, "jwt": string(jwt)})
	auth, err := authOf(reply, err)
	if err != nil {
		return Token{}, err
	}
	return Token{model.Secret(auth.ClientToken), auth.Accessor, namespace, time.Duration(auth.LeaseDuration) * time.Second, auth.Renewable}, nil
}

// Renew returns how long the token now has to live.
func (c *Client) Renew(ctx context.Context, token Token) (time.Duration, error) {
	auth, err := authOf(c.as(token).Auth().Token().RenewSelfWithContext(ctx, 0))
	if err != nil {
		return 0, err
	}
	return time.Duration(auth.LeaseDuration) * time.Second, nil
}

// Revoke ends a token and its leases. One that has already ended is no error.
func (c *Client) Revoke(ctx context.Context, token Token) error {
	if err := explain(c.as(token).Auth().Token().RevokeSelfWithContext(ctx, "")); !errors.Is(err, ErrGone) {
		return err
	}
	return nil
}

// RevokeAccessor ends another token of the same namespace. One that has already ended is no error.
func (c *Client) RevokeAccessor(ctx context.Context, with Token, accessor string) error {
	err := explain(c.as(with).Auth().Token().RevokeAccessorWithContext(ctx, accessor))
	if errors.Is(err, ErrRefused) && strings.Contains(err.Error(), "invalid accessor") {
		return nil
	}
	return err
}

// Attributes describes Vault under Nomad's names for a node's attributes.
func (c *Client) Attributes(ctx context.Context) (map[string]string, error) {
	health, err := c.as(Token{}).Sys().HealthWithContext(ctx)
	if err != nil {
		return nil, explain(err)
	}
	if health.ClusterID == "" {
		return nil, errors.New("the server is sealed or not initialised")
	}
	return map[string]string{"vault.version": health.Version, "vault.cluster_id": health.ClusterID, "vault.cluster_name": health.ClusterName}, nil
}

// as also overrides the VAULT_TOKEN and VAULT_NAMESPACE of the agent's environment.
func (c *Client) as(token Token) *api.Client {
	client := c.api.Load().WithNamespace(token.Namespace)
	client.SetToken(string(token.Secret))
	return client
}

func authOf(reply *api.Secret, err error) (*api.SecretAuth, error) {
	if err != nil {
		return nil, explain(err)
	}
	if reply == nil || reply.Auth == nil || reply.Auth.ClientToken == "" {
		return nil, fmt.Errorf("%w: its reply holds no token", ErrRefused)
	}
	return reply.Auth, nil
}

// explain puts Vault's answer on one line, and gives it its kind.
func explain(err error) error {
	answer, ok := errors.AsType[*api.ResponseError](err)
	if !ok {
		return err
	}
	if answer.RawError { // a proxy's page, which might quote the request
		return fmt.Errorf("status %d from something that is not Vault", answer.StatusCode)
	}
	text := strings.Join(strings.Fields(strings.Join(answer.Errors, "; ")), " ")
	switch status := answer.StatusCode; {
	// Vault gives 400 as well when it cannot reach the servers for their public keys.
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusPreconditionFailed || strings.Contains(text, "fetching keys"):
		return fmt.Errorf("status %d from Vault: %s", status, text)
	case status == http.StatusForbidden && strings.Contains(text, "invalid token"):
		return ErrGone
	default:
		return fmt.Errorf("%w with status %d: %s", ErrRefused, status, text)
	}
}
