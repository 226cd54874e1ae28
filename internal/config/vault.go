package config

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// Vault says where tasks get their Vault tokens.
type Vault struct {
	Enabled   bool   `setting:"enabled,zero"`
	Name      string `setting:"name"`
	Address   string `setting:"address" json:"Addr"`
	Namespace string `setting:"namespace"`

	CAFile        string `setting:"ca_file" json:"TLSCaFile"`
	CAPath        string `setting:"ca_path" json:"TLSCaPath"`
	CertFile      string `setting:"cert_file" json:"TLSCertFile"`
	KeyFile       string `setting:"key_file" json:"TLSKeyFile"`
	TLSServerName string `setting:"tls_server_name"`
	TLSSkipVerify bool   `setting:"tls_skip_verify,zero"`

	JWTAuthBackendPath string `setting:"jwt_auth_backend_path"`
	// Role is for the jobs that name none. Without it, the auth method's default role is.
	Role string `setting:"create_from_role"`
	// RevokeRole is what the leader logs in to, to revoke the tokens of a lost node.
	RevokeRole      string        `setting:"revoke_role"`
	DefaultIdentity VaultIdentity `setting:"default_identity"`

	Token model.Secret `setting:"token" json:"-"` // read only to say what replaces it
}

// VaultIdentity is what the servers sign for a task that has a vault block and no identity of its own for it.
type VaultIdentity struct {
	Audience    []string          `setting:"aud,commas"`
	TTL         time.Duration     `setting:"ttl"`
	Env         bool              `setting:"env"`
	File        bool              `setting:"file"`
	Filepath    string            `setting:"filepath"`
	ExtraClaims map[string]string `setting:"extra_claims"`
}

func defaultVault() Vault {
	return Vault{
		Name: "default", Address: "https://vault.service.consul:8200", JWTAuthBackendPath: "jwt-nomad",
		DefaultIdentity: VaultIdentity{Audience: []string{"vault.io"}, TTL: time.Hour},
	}
}

func (f *flags) defineVault() {
	f.toggle("vault-enabled", "vault.enabled", "get Vault tokens for the tasks that ask")
	f.text("vault-address", "vault.address", "Vault's `URL`")
	f.text("vault-namespace", "vault.namespace", "the Vault `namespace` of jobs that name none")
	f.text("vault-create-from-role", "vault.create_from_role", "the Vault `role` of jobs that name none")
	f.text("vault-ca-file", "vault.ca_file", "trust the authorities in this PEM `file` for Vault")
	f.text("vault-ca-path", "vault.ca_path", "trust the authorities in this `folder` for Vault")
	f.text("vault-cert-file", "vault.cert_file", "present the certificate in this PEM `file` to Vault")
	f.text("vault-key-file", "vault.key_file", "the PEM `file` with that certificate's key")
	f.text("vault-tls-server-name", "vault.tls_server_name", "the `name` to expect in Vault's certificate")
	f.toggle("vault-tls-skip-verify", "vault.tls_skip_verify", "accept any certificate from Vault, which is unsafe")
	f.text("vault-token", "vault.token", "")
}

func (l *loader) checkVault() {
	v := &l.agent.Vault
	if v.Token != "" {
		v.Token = ""
		l.note("vault.token", "is not used, since each task logs in with its own identity: "+
			"enable Vault's JWT auth method at %q, and write role = \"NAME\" in the job's vault block or create_from_role here", v.JWTAuthBackendPath)
	}
	if v.Name != "default" {
		l.refuse("vault.name", `must be "default", not %q: muster uses one Vault`, v.Name)
	}
	if address, err := url.Parse(v.Address); err != nil || address.Scheme != "unix" && !isWebURL(address) {
		l.refuse("vault.address", `must be a URL such as "https://vault.example.com:8200"`)
	}
	if (v.CertFile == "") != (v.KeyFile == "") {
		l.fail(l.settings["vault.cert_file"].at+l.settings["vault.key_file"].at, "vault.cert_file and vault.key_file go together")
	}
	v.JWTAuthBackendPath = strings.Trim(v.JWTAuthBackendPath, "/")
	id := v.DefaultIdentity
	if len(id.Audience) == 0 || slices.Contains(id.Audience, model.OwnAudience) {
		l.refuse("vault.default_identity.aud", "must name an audience, and not %q, which would let Vault act as the task", model.OwnAudience)
	}
	if id.Filepath != "" && (!id.File || !filepath.IsLocal(id.Filepath)) {
		l.refuse("vault.default_identity.filepath", "must be a path within the task's folder, and needs file = true")
	}
	if !v.Enabled && v.RevokeRole != "" {
		l.refuse("vault.revoke_role", "needs vault.enabled")
	}
}

func (l *loader) checkIssuer() {
	text := l.agent.Server.OIDCIssuer
	if issuer, err := url.Parse(text); text != "" && (err != nil || !isWebURL(issuer) || issuer.RawQuery+issuer.Fragment != "") {
		l.refuse("server.oidc_issuer", `must be a URL with no query, such as "https://muster.example.com", not %q`, text)
	}
}

func isWebURL(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" }
