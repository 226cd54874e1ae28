package cli

import (
	"fmt"
	"os"
	"strings"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/migrate"
)

// An end is one API of a migration's source or destination, as the flags give it.
type end struct {
	program    migrate.Program
	flag       string
	url, token string
	tls        consul.TLSConfig
}

// sourceFlags take nothing from NOMAD_ADDR and its like, which name the destination.
func sourceFlags(c *command.Call, program migrate.Program) *end {
	e := &end{program: program, flag: "from-" + strings.ToLower(string(program))}
	variable := "FROM_" + strings.ToUpper(string(program)) + "_TOKEN"
	e.token = os.Getenv(variable)
	e.define(c, fmt.Sprintf("Read the %s at this `URL`.", program), variable)
	return e
}

func destinationFlags(c *command.Call, program migrate.Program) *end {
	e := &end{program: program, flag: "to-" + strings.ToLower(string(program))}
	if program == migrate.Nomad {
		env := api.DefaultConfig()
		tls := env.TLSConfig
		e.url, e.token = env.Address, env.SecretID
		e.tls = consul.TLSConfig{Address: tls.TLSServerName, CAFile: tls.CACert, CAPath: tls.CAPath, CertFile: tls.ClientCert, KeyFile: tls.ClientKey, InsecureSkipVerify: tls.Insecure}
		e.define(c, "The `URL` of muster's scheduler, by default http://127.0.0.1:4646. Or set NOMAD_ADDR.", "NOMAD_TOKEN")
		return e
	}
	env := consul.DefaultConfig()
	if e.url, e.token, e.tls = env.Address, env.Token, env.TLSConfig; !strings.Contains(e.url, "://") {
		e.url = env.Scheme + "://" + e.url
	}
	e.define(c, "The `URL` of muster's Consul API, by default http://127.0.0.1:8500. Or set CONSUL_HTTP_ADDR.", "CONSUL_HTTP_TOKEN, or else it is the scheduler's")
	return e
}

func (e *end) define(c *command.Call, usage, tokenVariable string) {
	c.Flags.StringVar(&e.url, e.flag, e.url, usage)
	c.Flags.General(func() {
		define := func(value *string, name, usage string) { c.Flags.StringVar(value, e.flag+"-"+name, *value, usage) }
		define(&e.token, "token", "The `secret` of a management token. Or set "+tokenVariable+".")
		define(&e.tls.CAFile, "ca-cert", "Trust the authorities in this PEM `file`.")
		define(&e.tls.CertFile, "client-cert", "Present the certificate in this PEM `file`.")
		define(&e.tls.KeyFile, "client-key", "The PEM `file` with that certificate's key.")
		define(&e.tls.Address, "tls-server-name", "The `name` to expect in the agent's certificate.")
	})
}

func (e *end) address() (migrate.Address, error) {
	tls, err := consul.SetupTLSConfig(&e.tls)
	if err != nil {
		err = fmt.Errorf("the certificates for -%s: %w", e.flag, err)
	}
	return migrate.Address{URL: e.url, Token: strings.TrimSpace(e.token), TLS: tls}, err
}

// routesOf leaves out each pair of a source and a destination whose source was not given.
func routesOf(pairs ...[2]*end) (routes []migrate.Route, err error) {
	for _, pair := range pairs {
		if pair[0].url == "" {
			continue
		}
		route := migrate.Route{Program: pair[0].program}
		if route.From, err = pair[0].address(); err != nil {
			return nil, err
		}
		if route.To, err = pair[1].address(); err != nil {
			return nil, err
		}
		routes = append(routes, route)
	}
	return routes, nil
}
