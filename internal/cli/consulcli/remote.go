package consulcli

import (
	"fmt"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

// A remoteCall is a call of a command that talks to the Consul face.
type remoteCall struct {
	*command.Call
	api    *consul.Client // set once the flags are parsed
	config *consul.Config
	stale  bool
}

// remote gives a command Consul's general flags, and a client made from them.
func remote(define func(*remoteCall) func() error) func(*command.Call) func() error {
	return func(call *command.Call) func() error {
		c := &remoteCall{Call: call, config: consul.DefaultConfig()}
		c.Flags.General(c.connectionFlags)
		c.Sources = c.sources
		run := define(c)
		return func() (err error) {
			if c.api, err = consul.NewClient(c.config); err != nil {
				return err
			}
			if err = run(); command.Unreachable(err) {
				return fmt.Errorf("%w\nIs an agent running there? Set -http-addr or CONSUL_HTTP_ADDR, or start one with \"%s agent -dev\"", err, c.Program)
			}
			return err
		}
	}
}

// connectionFlags override the environment, which the configuration already holds.
func (c *remoteCall) connectionFlags() {
	define := func(value *string, name, variable, usage string) {
		c.Flags.StringVar(value, name, *value, usage+" Or set "+variable+".")
	}
	tls := &c.config.TLSConfig
	define(&c.config.Address, "http-addr", "CONSUL_HTTP_ADDR", "The agent's `address`, by default 127.0.0.1:8500.")
	c.Flags.Func("token", "The `secret` of an ACL token. Or set CONSUL_HTTP_TOKEN.", func(token string) error {
		c.config.Token, c.config.TokenFile = token, ""
		return nil
	})
	define(&c.config.TokenFile, "token-file", "CONSUL_HTTP_TOKEN_FILE", "Read the token from this `file`.")
	define(&tls.CAFile, "ca-file", "CONSUL_CACERT", "Trust the authorities in this PEM `file`.")
	define(&tls.CAPath, "ca-path", "CONSUL_CAPATH", "Trust the authorities in this `folder` of PEM files.")
	define(&tls.CertFile, "client-cert", "CONSUL_CLIENT_CERT", "Present the certificate in this PEM `file`.")
	define(&tls.KeyFile, "client-key", "CONSUL_CLIENT_KEY", "The PEM `file` with that certificate's key.")
	define(&tls.Address, "tls-server-name", "CONSUL_TLS_SERVER_NAME", "The `name` to expect in the agent's certificate.")
	c.Flags.StringVar(&c.config.Datacenter, "datacenter", "", "The `datacenter` to ask, by default the agent's.")
	c.Flags.BoolVar(&c.stale, "stale", false, "Let any server answer a read, even with no leader.")
	c.Flags.StringVar(&c.config.Namespace, "namespace", c.config.Namespace, "") // the agent refuses all but the default
	c.Flags.StringVar(&c.config.Partition, "partition", c.config.Partition, "")
}

// query is the options of a read.
func (c *remoteCall) query() *consul.QueryOptions { return &consul.QueryOptions{AllowStale: c.stale} }
