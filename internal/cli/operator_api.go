package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

const tokenHeader = "X-Nomad-Token"

// A rawRequest is what the flags of "operator api" say.
type rawRequest struct {
	*remoteCall
	method, filter string
	headers        *[]string
}

func operatorAPI(c *remoteCall) func() error {
	r := rawRequest{remoteCall: c, headers: c.Flags.List("H", "Send this `header`, as \"Name: value\". May be repeated.")}
	c.Flags.StringVar(&r.method, "X", "", "The `method`, by default POST if there is a body and else GET.")
	c.Flags.StringVar(&r.filter, "filter", "", "List only what matches this `expression`.")
	c.Flags.BoolVar(&c.verbose, "verbose", false, "Show the headers of the request and the reply on standard error.")
	dryRun := c.Flags.Bool("dryrun", false, "Print a curl command that does the same, and send nothing.")
	fail := c.Flags.Bool("fail", false, "Exit with 1 if the status is 400 or more.")
	return func() error {
		request, err := r.build()
		if err != nil {
			return err
		}
		if *dryRun {
			c.Out.Linef("%s", r.asCurl(request))
			return nil
		}
		if request.Header.Get(tokenHeader) == "" && c.config.SecretID != "" {
			request.Header.Set(tokenHeader, c.config.SecretID)
		}
		if auth := c.config.HttpAuth; auth != nil && request.Header.Get("Authorization") == "" {
			request.SetBasicAuth(auth.Username, auth.Password)
		}
		r.trace(">", request.Method+" "+request.URL.Redacted(), request.Header)
		response, err := c.api.Raw().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		r.trace("<", response.Status, response.Header)
		if _, err = io.Copy(c.Out, response.Body); err == nil && *fail && response.StatusCode >= http.StatusBadRequest {
			return command.Exit(1)
		}
		return err
	}
}

func (r rawRequest) build() (*http.Request, error) {
	target := r.Args[0]
	if scheme, _, _ := strings.Cut(r.api.Address(), "://"); strings.HasPrefix(target, "/") {
		target = strings.TrimSuffix(r.api.Address(), "/") + target
	} else if !strings.HasPrefix(target, "http://") && !strings.HasPrefix(target, "https://") {
		target = scheme + "://" + target
	}
	var body io.Reader
	if r.method = strings.ToUpper(r.method); r.method != http.MethodGet && !r.Attended() {
		piped := bufio.NewReader(r.In)
		if _, err := piped.Peek(1); err == nil {
			body, r.method = piped, cmp.Or(r.method, http.MethodPost)
		}
	}
	request, err := http.NewRequest(cmp.Or(r.method, http.MethodGet), target, body)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{"region": r.config.Region, "namespace": r.config.Namespace, "filter": r.filter} {
		if value != "" && !query.Has(name) {
			query.Set(name, value)
		}
	}
	request.URL.RawQuery = query.Encode()
	for _, header := range *r.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, fmt.Errorf("-H takes \"Name: value\", not %q", header)
		}
		request.Header.Add(name, strings.TrimSpace(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

// trace shows one half of the exchange, without its credentials.
func (r rawRequest) trace(direction, first string, header http.Header) {
	if !r.verbose {
		return
	}
	r.Err.Linef("%s %s", direction, first)
	for _, name := range output.Keys(header) {
		value := strings.Join(header[name], ", ")
		if name == tokenHeader || name == "Authorization" {
			value = "(hidden)"
		}
		r.Err.Linef("%s %s: %s", direction, name, value)
	}
}

// asCurl names the variables that hold credentials, rather than their values.
func (r rawRequest) asCurl(request *http.Request) string {
	parts := []string{"curl"}
	add := func(wanted bool, part string) {
		if wanted {
			parts = append(parts, part)
		}
	}
	tls := r.config.TLSConfig
	socket, local := strings.CutPrefix(r.config.URL().String(), "unix://")
	add(local, "--unix-socket "+shellQuote(socket))
	add(request.Method != http.MethodGet, "-X "+shellQuote(request.Method))
	add(request.Body != nil, "--data-binary @-")
	for _, header := range *r.headers {
		add(true, "-H "+shellQuote(header))
	}
	if token := r.config.SecretID; token != "" && request.Header.Get(tokenHeader) == "" {
		add(token == os.Getenv("NOMAD_TOKEN"), `-H "`+tokenHeader+`: $NOMAD_TOKEN"`)
		add(token != os.Getenv("NOMAD_TOKEN"), "-H "+shellQuote(tokenHeader+": "+token)) // which is on this command line already
	}
	add(r.config.HttpAuth != nil, `-u "$NOMAD_HTTP_AUTH"`)
	add(tls.Insecure, "--insecure")
	add(tls.CACert != "", "--cacert "+shellQuote(tls.CACert))
	add(tls.CAPath != "", "--capath "+shellQuote(tls.CAPath))
	add(tls.ClientCert != "", "--cert "+shellQuote(tls.ClientCert))
	add(tls.ClientKey != "", "--key "+shellQuote(tls.ClientKey))
	target := *request.URL
	if tls.TLSServerName != "" && target.Scheme == "https" {
		port := cmp.Or(target.Port(), "443")
		add(true, "--connect-to "+shellQuote("::"+net.JoinHostPort(target.Hostname(), port)))
		target.Host = net.JoinHostPort(tls.TLSServerName, port)
	}
	return strings.Join(append(parts, shellQuote(target.String())), " \\\n  ")
}
