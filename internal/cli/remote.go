package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

// noSentinel is why some flags of Nomad's are not honoured.
const noSentinel = "muster has no Sentinel policies"

// A remoteCall is a call of a command that talks to an agent.
type remoteCall struct {
	*command.Call
	api     *api.Client // set once the flags are parsed
	config  *api.Config
	verbose bool

	page      string // of the web UI, for -ui
	wantsPage bool
}

// remote gives a command the general flags, and a client made from them.
func remote(define func(*remoteCall) func() error) func(*command.Call) func() error {
	return func(call *command.Call) func() error {
		c := &remoteCall{Call: call, config: api.DefaultConfig()}
		c.Flags.General(c.connectionFlags)
		c.Sources = c.sources
		run := define(c)
		return func() (err error) {
			if c.api, err = api.NewClient(c.config); err != nil {
				return err
			}
			if err = run(); err == nil {
				c.showPage(c.page)
			}
			if command.Unreachable(err) {
				return fmt.Errorf("%w\nIs an agent running there? Set -address or NOMAD_ADDR, or start one with \"%s agent -dev\"", err, c.Program)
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
	tls := c.config.TLSConfig
	define(&c.config.Address, "address", "NOMAD_ADDR", "The agent's `URL`, by default http://127.0.0.1:4646.")
	define(&c.config.Region, "region", "NOMAD_REGION", "The `region` to ask, by default the agent's.")
	define(&c.config.Namespace, "namespace", "NOMAD_NAMESPACE", "The `namespace` to work in, or * to look in all.")
	define(&c.config.SecretID, "token", "NOMAD_TOKEN", "The `secret` of an ACL token.")
	define(&tls.CACert, "ca-cert", "NOMAD_CACERT", "Trust the authorities in this PEM `file`.")
	define(&tls.CAPath, "ca-path", "NOMAD_CAPATH", "Trust the authorities in this `folder` of PEM files.")
	define(&tls.ClientCert, "client-cert", "NOMAD_CLIENT_CERT", "Present the certificate in this PEM `file`.")
	define(&tls.ClientKey, "client-key", "NOMAD_CLIENT_KEY", "The PEM `file` with that certificate's key.")
	define(&tls.TLSServerName, "tls-server-name", "NOMAD_TLS_SERVER_NAME", "The `name` to expect in the agent's certificate.")
	c.Flags.BoolVar(&tls.Insecure, "tls-skip-verify", tls.Insecure, "Accept any certificate, which is unsafe. Or set NOMAD_SKIP_VERIFY.")
}

func (c *remoteCall) verboseFlag() {
	c.Flags.BoolVar(&c.verbose, "verbose", false, "Show whole IDs and more detail.")
}

func (c *remoteCall) formatFlags() *output.Format { return output.FormatFlags(c.Flags.FlagSet) }

// nameInURL is the first argument, for a call that the client puts into a URL as it is. There a ? or # would cut it down to another name.
func (c *remoteCall) nameInURL() string { return url.PathEscape(c.Args[0]) }

// id shortens a UUID, unless -verbose was given.
func (c *remoteCall) id(uuid string) string {
	if c.verbose {
		return uuid
	}
	return uuid[:min(len(uuid), 8)]
}

// age shows how long ago an instant was, or with -verbose the instant itself.
func (c *remoteCall) age(unixNano int64) string {
	if c.verbose {
		return output.Time(time.Unix(0, unixNano))
	}
	return output.Relative(time.Unix(0, unixNano), time.Now())
}

// statusOf returns the status with which the agent refused a call, or 0 for any other outcome.
func statusOf(err error) int {
	response, _ := errors.AsType[api.UnexpectedResponseError](err)
	return response.StatusCode()
}

func notFound(err error) bool   { return statusOf(err) == http.StatusNotFound }
func conflicted(err error) bool { return statusOf(err) == http.StatusConflict }

// refused reports whether asking again would get the same answer.
func refused(err error) bool { return statusOf(err)/100 == 4 }

// inNamespace directs a query at an object that may have been found through "*".
func inNamespace(namespace string) *api.QueryOptions {
	return &api.QueryOptions{Namespace: namespace}
}

// writeIn is inNamespace for a write.
func writeIn(namespace string) *api.WriteOptions { return &api.WriteOptions{Namespace: namespace} }

// orZero reads one of the API's optional fields.
func orZero[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
