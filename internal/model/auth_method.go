package model

import (
	"fmt"
	"time"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:replace TextDuration with:int64

// An AuthMethodType is a way of proving who one is.
type AuthMethodType string

// The types of auth method.
const (
	JWTAuth  AuthMethodType = "JWT"
	OIDCAuth AuthMethodType = "OIDC"
)

// The localities of the tokens that an auth method makes.
const (
	LocalTokens  = "local"
	GlobalTokens = "global"
)

// An AuthMethod trades an identity provider's word for ACL tokens.
type AuthMethod struct {
	Name            string
	Type            AuthMethodType
	TokenLocality   string
	TokenNameFormat string
	MaxTokenTTL     TextDuration
	Default         bool
	Config          AuthConfig
	CreateTime      Instant
	ModifyTime      Instant
	Stamp
}

// Validate checks all but the Config, given the bounds on a token's life.
func (m *AuthMethod) Validate(minTTL, maxTTL time.Duration) error {
	switch ttl := time.Duration(m.MaxTokenTTL); {
	case !isName(m.Name, "-"):
		return Invalidf("invalid name '%s': use 1 to 128 letters, digits and -", m.Name)
	case m.Type != JWTAuth && m.Type != OIDCAuth:
		return Invalidf("invalid token type '%s': use %s or %s", m.Type, JWTAuth, OIDCAuth)
	case m.TokenLocality != LocalTokens && m.TokenLocality != GlobalTokens:
		return Invalidf("invalid token locality '%s': use %s or %s", m.TokenLocality, LocalTokens, GlobalTokens)
	case ttl < minTTL || ttl > maxTTL:
		return Invalidf("invalid MaxTokenTTL value '%s' (should be between %s and %s)", ttl, minTTL, maxTTL)
	}
	return checkACLSize("TokenNameFormat", m.TokenNameFormat, m.Msgsize())
}

// An AuthConfig says whose word an auth method takes, and what it reads in it.
type AuthConfig struct {
	JWTValidationPubKeys []string
	JWKSURL              string
	JWKSCACert           string
	OIDCDiscoveryURL     string
	DiscoveryCaPem       []string

	OIDCClientID        string
	OIDCClientSecret    Redacted
	OIDCClientAssertion *ClientAssertion
	OIDCEnablePKCE      bool
	OIDCDisableUserInfo bool
	OIDCScopes          []string
	AllowedRedirectURIs []string

	BoundAudiences   []string
	BoundIssuer      []string
	SigningAlgs      []string
	ExpirationLeeway TextDuration
	NotBeforeLeeway  TextDuration
	ClockSkewLeeway  TextDuration

	ClaimMappings     map[string]string
	ListClaimMappings map[string]string
	VerboseLogging    bool
}

// WithSecretsOf returns a copy that has another's secrets where its own are Withheld, so that a configuration can be read and written back.
func (c AuthConfig) WithSecretsOf(old *AuthConfig) AuthConfig {
	if c.OIDCClientSecret == Withheld {
		c.OIDCClientSecret = old.OIDCClientSecret
	}
	if c.pemKey() == Withheld {
		c.setPEMKey(old.pemKey())
	}
	return c
}

// WithoutSecrets returns a copy that has none.
func (c AuthConfig) WithoutSecrets() AuthConfig {
	if c.OIDCClientSecret = ""; c.pemKey() != "" {
		c.setPEMKey("")
	}
	return c
}

func (c *AuthConfig) pemKey() Redacted {
	if c.OIDCClientAssertion == nil || c.OIDCClientAssertion.PrivateKey == nil {
		return ""
	}
	return c.OIDCClientAssertion.PrivateKey.PemKey
}

// setPEMKey leaves alone what the configuration shares with a stored one.
func (c *AuthConfig) setPEMKey(text Redacted) {
	assertion, key := *c.OIDCClientAssertion, *c.OIDCClientAssertion.PrivateKey
	key.PemKey, assertion.PrivateKey, c.OIDCClientAssertion = text, &key, &assertion
}

// A ClientAssertion is a signed JWT by which muster proves itself to a provider, as in RFC 7523.
type ClientAssertion struct {
	Audience     []string
	KeySource    string
	KeyAlgorithm string
	PrivateKey   *AssertionKey
	ExtraHeaders map[string]string
}

// An AssertionKey is an operator's key for client assertions, and what tells the provider which it is.
type AssertionKey struct {
	PemKey      Redacted
	PemKeyFile  string
	KeyIDHeader string
	KeyID       string
	PemCert     string
	PemCertFile string
}

// A Redacted is a secret that the API takes but never gives back.
type Redacted string

// Withheld is what is shown in place of one.
const Withheld Redacted = "redacted"

// Format hides the secret from every verb of fmt.
func (Redacted) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, string(Withheld)) }

// MarshalText tells only whether there is a secret.
func (r Redacted) MarshalText() ([]byte, error) {
	if r == "" {
		return nil, nil
	}
	return []byte(Withheld), nil
}

// A BindType is what a binding rule grants.
type BindType string

// The bind types.
const (
	BindRole       BindType = "role"
	BindPolicy     BindType = "policy"
	BindManagement BindType = "management"
)

// A BindingRule grants something to those of an auth method's users whom its selector picks.
type BindingRule struct {
	ID          ID
	Description string
	AuthMethod  string
	Selector    string
	BindType    BindType
	BindName    string
	CreateTime  Instant
	ModifyTime  Instant
	Stamp
}

// Validate checks all but the syntax of Selector and BindName.
func (b *BindingRule) Validate() error {
	switch {
	case b.AuthMethod == "":
		return Invalidf("auth method is missing")
	case b.BindType == "":
		return Invalidf("bind type is missing")
	case b.BindType != BindRole && b.BindType != BindPolicy && b.BindType != BindManagement:
		return Invalidf("unsupported bind type: %q", b.BindType)
	case b.BindType == BindManagement && b.BindName != "":
		return Invalidf("bind name should be empty")
	case b.BindType != BindManagement && b.BindName == "":
		return Invalidf("bind name is missing")
	}
	return checkACLSize("description", b.Description, b.Msgsize())
}
