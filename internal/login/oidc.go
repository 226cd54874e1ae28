package login

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/muster/muster/internal/model"
)

// patience is how long somebody may take at the provider.
const patience = 10 * time.Minute

// A Visit is a trip through the browser to an OIDC provider.
type Visit struct {
	RedirectURI string
	ClientNonce string // known to the client that set out, which alone can finish
}

// A Return is a visit, and what the provider sent back with it.
type Return struct {
	Visit
	State string
	Code  model.Secret
	Iss   string
}

// seal binds a purpose and a ticket to one visit. The state and the PKCE verifier are
// both seals, so a login under way takes no memory, and strangers who start many crowd out none.
func (d *Desk) seal(purpose, ticket string, method *model.AuthMethod, visit Visit) string {
	mac := hmac.New(sha256.New, d.key())
	fmt.Fprintf(mac, "%q", []string{purpose, ticket, method.Name, visit.RedirectURI, visit.ClientNonce})
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Begin returns where to send the browser.
func (d *Desk) Begin(ctx context.Context, method *model.AuthMethod, visit Visit) (string, error) {
	_, flow, err := d.flow(ctx, method, visit)
	if err != nil {
		return "", err
	}
	ticket := strconv.FormatInt(time.Now().Add(patience).Unix(), 10) + "-" + rand.Text()
	options := []oauth2.AuthCodeOption{oidc.Nonce(d.seal("nonce", ticket, method, visit))}
	if method.Config.OIDCEnablePKCE {
		options = append(options, oauth2.S256ChallengeOption(d.seal("pkce", ticket, method, visit)))
	}
	return flow.AuthCodeURL(ticket+"."+d.seal("state", ticket, method, visit), options...), nil
}

// Complete trades the provider's code for who the visitor is.
func (d *Desk) Complete(ctx context.Context, method *model.AuthMethod, back Return) (*Identity, error) {
	provider, flow, err := d.flow(ctx, method, back.Visit)
	if err != nil {
		return nil, err
	}
	ticket, err := d.ticketOf(method, back)
	if err != nil {
		return nil, err
	}
	options, err := d.assert(ctx, &method.Config, flow)
	if err != nil {
		return nil, err
	}
	if method.Config.OIDCEnablePKCE {
		options = append(options, oauth2.VerifierOption(d.seal("pkce", ticket, method, back.Visit)))
	}
	access, err := flow.Exchange(provider.calling(ctx), string(back.Code), options...)
	if err != nil {
		return nil, model.Forbiddenf("failed to exchange the code with the provider: %w", err)
	}
	text, _ := access.Extra("id_token").(string)
	token, claims, err := provider.verify(ctx, model.Secret(text))
	switch {
	case err != nil:
		return nil, err
	case token.Nonce != d.seal("nonce", ticket, method, back.Visit):
		return nil, model.Forbiddenf("the provider's ID token is for another login")
	case token.Subject == "" || token.Expiry.IsZero():
		return nil, model.Forbiddenf("the provider's ID token lacks the claim sub or exp")
	}
	if !method.Config.OIDCDisableUserInfo && provider.discovered.UserInfoEndpoint() != "" {
		more, err := provider.userInfo(ctx, access, token.Subject)
		if err != nil {
			return nil, err
		}
		maps.Copy(more, claims) // what is signed wins
		claims = more
	}
	return d.identify(method, claims)
}

// ticketOf checks that a return is from a visit that this desk began.
func (d *Desk) ticketOf(method *model.AuthMethod, back Return) (string, error) {
	ticket, seal, _ := strings.Cut(back.State, ".")
	digits, _, _ := strings.Cut(ticket, "-")
	deadline, _ := strconv.ParseInt(digits, 10, 64) // the seal vouches for it
	switch {
	case !hmac.Equal([]byte(seal), []byte(d.seal("state", ticket, method, back.Visit))):
		return "", model.Forbiddenf("the state does not belong to this login, or the leader has changed since it began; log in again")
	case time.Now().Unix() > deadline:
		return "", model.Forbiddenf("the login took more than %s; log in again", patience)
	case back.Iss != "" && back.Iss != method.Config.OIDCDiscoveryURL:
		return "", model.Forbiddenf("the answer is from the issuer %q, and not from the method's provider", back.Iss)
	}
	return ticket, nil
}

func (d *Desk) flow(ctx context.Context, method *model.AuthMethod, visit Visit) (*provider, *oauth2.Config, error) {
	c := &method.Config
	switch {
	case method.Type != model.OIDCAuth:
		return nil, nil, model.Invalidf("auth method %q is of type %s, which takes a login token", method.Name, method.Type)
	case visit.ClientNonce == "":
		return nil, nil, model.Invalidf("missing client nonce")
	case !slices.ContainsFunc(c.AllowedRedirectURIs, func(allowed string) bool { return redirectsAlike(allowed, visit.RedirectURI) }):
		return nil, nil, model.Invalidf("the redirect URI %q is not in the method's AllowedRedirectURIs", visit.RedirectURI)
	}
	provider, err := d.provider(ctx, method)
	if err != nil {
		return nil, nil, err
	}
	scopes := slices.DeleteFunc(slices.Clone(c.OIDCScopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
	return provider, &oauth2.Config{
		ClientID: c.OIDCClientID, ClientSecret: string(c.OIDCClientSecret), Endpoint: provider.discovered.Endpoint(),
		RedirectURL: visit.RedirectURI, Scopes: slices.Insert(scopes, 0, oidc.ScopeOpenID),
	}, nil
}

// redirectsAlike compares exactly, except that any port of the loopback interface will do, as RFC 8252 asks.
func redirectsAlike(allowed, asked string) bool {
	portless := func(text string) string {
		u, err := url.Parse(text)
		if err != nil || !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname()) {
			return text
		}
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
		return u.String()
	}
	return portless(allowed) == portless(asked)
}

func (p *provider) userInfo(ctx context.Context, access *oauth2.Token, subject string) (all claims, err error) {
	info, err := p.discovered.UserInfo(p.calling(ctx), oauth2.StaticTokenSource(access))
	switch {
	case err != nil:
		return nil, model.Unavailablef("cannot read the provider's user info (OIDCDisableUserInfo does without): %w", err)
	case info.Subject != subject:
		return nil, model.Forbiddenf("the provider's user info is about somebody else")
	}
	err = info.Claims(&all)
	return all, err
}
