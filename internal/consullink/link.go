// Package consullink is an agent's link to a Consul agent outside muster: it keeps
// services registered there, and learns what that agent is and which servers it lists.
package consullink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/pki"
)

// A Link reaches one Consul agent. Making it asks nothing of that.
type Link struct {
	api     *consul.Client
	config  *consul.Config // as the library has completed it
	timeout time.Duration
	logger  *slog.Logger
}

// New returns nil if the settings name no Consul. What they leave out comes from the CONSUL_ variables.
func New(settings config.ConsulAgent, logger *slog.Logger) (_ *Link, err error) {
	if settings.Address == "" {
		return nil, nil
	}
	c := consul.DefaultConfig()
	c.Address, c.Scheme, c.TLSConfig.InsecureSkipVerify = settings.Address, "http", !settings.VerifySSL
	if settings.SSL {
		c.Scheme = "https"
	}
	if settings.Token != "" {
		c.Token = string(settings.Token)
	}
	if settings.Auth != "" {
		user, password, _ := strings.Cut(string(settings.Auth), ":")
		c.HttpAuth = &consul.HttpBasicAuth{Username: user, Password: password}
	}
	if settings.CAFile != "" {
		c.TLSConfig.CAFile = settings.CAFile
	}
	if settings.CertFile != "" {
		c.TLSConfig.CertFile, c.TLSConfig.KeyFile = settings.CertFile, settings.KeyFile
	}
	secure := c.TLSConfig
	files, err := pki.ReadClientFiles(secure.CAFile, secure.CertFile, secure.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use the consul block: %w", err)
	}
	secure.CAFile, secure.CertFile, secure.KeyFile = "", "", ""
	secure.CAPem, secure.CertPEM, secure.KeyPEM = files.CA, files.Cert, files.Key
	link := &Link{config: c, timeout: settings.Timeout, logger: logger}
	// Left to itself, the library would let a variable turn off a check that the settings ask for.
	if c.HttpClient, err = consul.NewHttpClient(c.Transport, secure); err == nil {
		link.api, err = consul.NewClient(c)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the consul block: %w", err)
	}
	c.HttpClient.CheckRedirect = stayPut
	return link, nil
}

// stayPut keeps the token to the path that was asked for. Consul redirects a key such as ../acl/token/self to that route.
func stayPut(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Client reaches Consul under any host name, with the agent's token or else with none.
func (l *Link) Client(withToken bool) *http.Client {
	return &http.Client{Transport: relay{l.config, withToken}, CheckRedirect: stayPut}
}

type relay struct {
	*consul.Config
	withToken bool
}

func (r relay) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	target := request.URL
	target.Scheme, target.Host, target.Path, request.Host = r.Scheme, r.Address, r.PathPrefix+target.Path, ""
	if strings.HasPrefix(r.Address, "/") { // a socket
		target.Host = "localhost"
	}
	if request.Header.Del("X-Consul-Token"); r.withToken && r.Token != "" {
		request.Header.Set("X-Consul-Token", r.Token)
	}
	if r.HttpAuth != nil {
		request.SetBasicAuth(r.HttpAuth.Username, r.HttpAuth.Password)
	}
	return r.HttpClient.Transport.RoundTrip(request)
}

// call makes one request within the timeout.
func (l *Link) call(ctx context.Context, request func(*consul.QueryOptions) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := request(new(consul.QueryOptions).WithContext(ctx))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
