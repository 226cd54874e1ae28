package ui

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// accountPath is Nomad's, since identity providers know it as a redirect URI.
const accountPath = "/ui/settings/tokens"

func accountPages() []page {
	return []page{{Path: accountPath, Allow: anybody, Show: show("account", func(v *visit) (account, error) {
		a := v.account()
		if v.Head.Title = "Sign in"; len(a.Tokens) > 0 {
			v.Head.Title = "Your token"
		}
		return a, nil
	})}}
}

func accountForms() []form {
	return []form{
		{"sign-in", signIn}, {"sign-out", signOut}, {"one-time", spendOneTimeToken},
		{"oidc-begin", beginOIDC}, {"oidc-complete", completeOIDC},
	}
}

type account struct {
	Guarded, Refused bool
	HasScheduler     bool
	Lapsed           error
	Tokens           []heldToken
	OIDC, JWT        []string // the names of auth methods
}

// A heldToken describes one of the session's.
type heldToken struct {
	Name, For, Accessor string
	Policies            []string
	Expires             model.Instant
}

func (v *visit) guarded() bool {
	return !v.Consul.Unlimited || v.has(nomadFace) && v.Grant.Kind != acl.Open
}

func (v *visit) heldTokens() (held []heldToken) {
	if token := store.ACLTokens.Get(v.State, v.Grant.Accessor); token != nil {
		one := heldToken{cmp.Or(token.Name, token.AccessorID.Short()), "Jobs and nodes", token.AccessorID.String(), v.Grant.PolicyNames, token.ExpirationTime}
		if v.Grant.Kind == acl.Management {
			one.For = "Everything: it is a management token"
		}
		held = append(held, one)
	}
	// The agent's default token is not the user's, who would be puzzled that signing out does not end it.
	if v.Header.Get(borrowedHeader) != "" || v.Consul.Unlimited {
		return held
	}
	if token := store.ConsulTokens.Get(v.State, v.Consul.Accessor); token != nil {
		held = append(held, heldToken{Name: cmp.Or(token.Description, token.AccessorID), For: "Discovery", Accessor: token.AccessorID, Expires: token.ExpirationTime})
	} else if len(held) == 0 && v.Lapsed == nil {
		held = append(held, heldToken{Name: "The scheduler's token", For: "Discovery", Expires: v.Consul.Expires})
	}
	return held
}

func (v *visit) account() account {
	a := account{Guarded: v.guarded(), HasScheduler: v.has(nomadFace), Lapsed: v.Lapsed, Tokens: v.heldTokens()}
	if !v.May(nomad("GET /v1/acl/auth-methods")) {
		return a
	}
	for method := range store.AuthMethods.All(v.State) {
		if method.Type == model.OIDCAuth {
			a.OIDC = append(a.OIDC, method.Name)
		} else {
			a.JWT = append(a.JWT, method.Name)
		}
	}
	return a
}

func signIn(s *submission) (outcome, error) {
	text := strings.TrimSpace(s.Get("token"))
	switch method := s.Get("jwt"); {
	case text == "":
		return outcome{}, model.Invalidf("Give a token.")
	case method != "":
		return s.signInBy(nomad("PUT /v1/acl/login"), api.ACLLoginRequest{AuthMethodName: method, LoginToken: text})
	}
	return s.keep(model.Secret(text))
}

// keep stores a token for each face that knows it. A new one of the scheduler's is a new user, and so ends the other.
func (s *submission) keep(token model.Secret) (outcome, error) {
	if err := s.present(token); err != nil {
		return outcome{}, err
	}
	errScheduler := errNotAsked
	if s.has(nomadFace) {
		errScheduler = keepFor(s, nomadFace, s.ui.Scheduler.tokens, token)
	}
	errDiscovery := keepFor(s, consulFace, s.ui.Discovery.tokens, token)
	if errScheduler == nil && errDiscovery != nil {
		s.session.forget(s.w, consulFace)
	}
	if errScheduler == nil || errDiscovery == nil {
		return outcome{Toast: "Signed in", Go: s.Get("then")}, nil
	}
	for _, err := range []error{errScheduler, errDiscovery} {
		if !errors.Is(err, model.ErrForbidden) {
			return outcome{}, err
		}
	}
	if strings.Count(string(token), ".") == 2 {
		return outcome{}, model.Forbiddenf("This looks like a JWT, which needs an auth method of that type. Choose the one that it is for.")
	}
	return outcome{}, model.Forbiddenf("This token is not known, or has expired.")
}

// present shows a token to the APIs until one knows it, so that an audit log has each sign-in, and each that fails.
// Their refusal is left for keep to judge, since they also take tokens that they cannot describe.
func (s *submission) present(token model.Secret) error {
	as := s.admitted.Clone(s.admitted.Context())
	as.Header.Set(schedulerToken, string(token))
	as.Header.Set(discoveryToken, string(token))
	var faces []face
	if s.has(nomadFace) && s.ui.Scheduler.tokens.Enabled(token) {
		faces = append(faces, nomadFace)
	}
	if s.ui.Discovery.tokens.Enabled(token) {
		faces = append(faces, consulFace)
	}
	for _, f := range faces {
		err := s.ui.callerOf(as).Ask(call{f, http.MethodGet, "/v1/acl/token/self?stale"}, nil, nil)
		if refused := new(refusal); err == nil || errors.As(err, &refused) && refused.Status >= http.StatusInternalServerError {
			return err
		}
	}
	return nil
}

var errNotAsked = model.Forbiddenf("this face asks for no token")

func keepFor[G route.Grant](s *submission, f face, tokens *route.Tokens[G], token model.Secret) error {
	if !tokens.Enabled(token) {
		return errNotAsked
	}
	if _, err := tokens.Identify(s.admitted.Context(), token); err != nil {
		return err
	}
	return s.session.keep(s.w, f, token)
}

func (s *submission) signInBy(login call, body any) (outcome, error) {
	var token struct{ SecretID model.Secret }
	if err := s.Ask(login, body, &token); err != nil {
		return outcome{}, err
	}
	return s.keep(token.SecretID)
}

func signOut(s *submission) (outcome, error) {
	s.session.forget(s.w, nomadFace)
	s.session.forget(s.w, consulFace)
	return outcome{Toast: "Signed out"}, nil
}

func spendOneTimeToken(s *submission) (outcome, error) {
	var reply struct {
		Token struct{ SecretID model.Secret }
	}
	if err := s.Ask(nomad("PUT /v1/acl/token/onetime/exchange"), api.OneTimeTokenExchangeRequest{OneTimeSecretID: s.Get("ott")}, &reply); err != nil {
		return outcome{}, err
	}
	return s.keep(reply.Token.SecretID)
}

func beginOIDC(s *submission) (outcome, error) {
	var reply api.ACLOIDCAuthURLResponse
	err := s.Ask(nomad("PUT /v1/acl/oidc/auth-url"),
		api.ACLOIDCAuthURLRequest{AuthMethodName: s.Get("provider"), RedirectURI: s.Get("origin") + accountPath, ClientNonce: s.Get("nonce")}, &reply)
	return outcome{Go: reply.AuthURL}, err
}

func completeOIDC(s *submission) (outcome, error) {
	return s.signInBy(nomad("PUT /v1/acl/oidc/complete-auth"), api.ACLOIDCCompleteAuthRequest{
		AuthMethodName: s.Get("provider"), RedirectURI: s.Get("origin") + accountPath, ClientNonce: s.Get("nonce"),
		State: s.Get("state"), Code: s.Get("code"), Iss: s.Get("iss"),
	})
}
