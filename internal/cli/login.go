package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
)

func login(c *remoteCall) func() error {
	name := c.Flags.String("method", "", "The auth method's `name`, if it is not the default one.")
	jwt := c.Flags.String("login-token", "", "The `JWT` for a method of that type, or - to read it from standard input.")
	callback := c.Flags.String("oidc-callback-addr", "localhost:4649", "The `address` at which to await the browser, by default localhost:4649.")
	var method *api.ACLAuthMethodListStub
	show := showing(c, func(p *output.Printer, token *api.ACLToken) {
		p.Linef("Successfully logged in via %s and %s\n", method.Type, method.Name)
		printToken(p, token)
	})
	return func() (err error) {
		c.api.SetSecretID("") // the last login's token has probably expired
		if method, err = c.findAuthMethod(*name); err != nil {
			return err
		}
		switch {
		case (method.Type == api.ACLAuthMethodTypeJWT) != (*jwt != ""):
			return fmt.Errorf("-login-token goes with a JWT method, which needs it; %q is of type %s", method.Name, method.Type)
		case *jwt == "":
			return show(c.loginByBrowser(method.Name, *callback))
		case *jwt == "-":
			file, err := input.ReadSpec(c.Call, "-")
			if err != nil {
				return err
			}
			*jwt = string(file.Text)
		}
		return show.written(c.api.ACLAuth().Login(&api.ACLLoginRequest{AuthMethodName: method.Name, LoginToken: strings.TrimSpace(*jwt)}, nil))
	}
}

func (c *remoteCall) findAuthMethod(name string) (*api.ACLAuthMethodListStub, error) {
	methods, _, err := c.api.ACLAuthMethods().List(nil)
	switch at := slices.IndexFunc(methods, func(m *api.ACLAuthMethodListStub) bool { return m.Name == name || name == "" && m.Default }); {
	case err != nil:
		return nil, err
	case at >= 0:
		return methods[at], nil
	case name == "":
		return nil, errors.New("no auth method is the default; name one with -method")
	}
	return nil, fmt.Errorf("there is no auth method %q", name)
}

func (c *remoteCall) loginByBrowser(method, address string) (*api.ACLToken, error) {
	ctx, release := command.UntilInterrupted()
	defer release()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot await the browser: %w", err)
	}
	defer listener.Close()
	host, _, _ := net.SplitHostPort(address) // listening has checked it
	redirect := "http://" + net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)) + "/oidc/callback"
	nonce := rand.Text()
	start, _, err := c.api.ACLAuth().GetAuthURL(&api.ACLOIDCAuthURLRequest{AuthMethodName: method, RedirectURI: redirect, ClientNonce: nonce}, nil)
	if err != nil {
		return nil, err
	}
	there, err := url.Parse(start.AuthURL)
	if err != nil || there.Scheme != "https" && there.Scheme != "http" { // the opener would run any kind
		return nil, fmt.Errorf("the provider's address %q is not that of a web page", start.AuthURL)
	}
	c.Err.Linef("Log in at this address, if no browser opens:\n\n    %s\n", start.AuthURL)
	openBrowser(start.AuthURL)
	answer, err := awaitBrowser(ctx, listener, there.Query().Get("state"))
	switch {
	case err != nil:
		return nil, err
	case answer.Has("error"):
		return nil, fmt.Errorf("the provider refused the login: %q %q", answer.Get("error"), answer.Get("error_description"))
	}
	token, _, err := c.api.ACLAuth().CompleteAuth(&api.ACLOIDCCompleteAuthRequest{
		AuthMethodName: method, RedirectURI: redirect, ClientNonce: nonce, State: answer.Get("state"), Code: answer.Get("code"), Iss: answer.Get("iss"),
	}, nil)
	return token, err
}

// openBrowser does its best. The browser is meant to outlive this command.
func openBrowser(address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	_ = exec.CommandContext(context.Background(), opener, address).Start()
}

// awaitBrowser returns the parameters of the request that has the state, so that no other page can end the login.
func awaitBrowser(ctx context.Context, listener net.Listener, state string) (url.Values, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.NotFound(w, r)
			return
		}
		const page = "You can close this window, and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page))) // so that it is whole once flushed
		_, _ = io.WriteString(w, page)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, errors.New("the login was interrupted")
	}
}
