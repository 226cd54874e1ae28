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
	// Gets Vault tokens for the tasks that ask.
	Enabled bool `setting:"enabled,zero"`
	// Has to be "default", since there is one Vault.
	Name string `setting:"name"`
	// Vault's URL.
	Address string `setting:"address" json:"Addr"`
	// The Vault namespace of jobs that name none.
	Namespace string `setting:"namespace"`

	// The authorities of Vault's certificate; by default the machine's.
	CAFile string `setting:"ca_file,reload" json:"TLSCaFile"`
	// A folder of such files.
	CAPath string `setting:"ca_path,reload" json:"TLSCaPath"`
	// The certificate that is shown to Vault.
	CertFile string `setting:"cert_file,reload" json:"TLSCertFile"`
	// That certificate's key.
	KeyFile string `setting:"key_file,reload" json:"TLSKeyFile"`
	// The name to expect in Vault's certificate.
	TLSServerName string `setting:"tls_server_name,reload"`
	// Accepts any certificate from Vault, which is unsafe.
	TLSSkipVerify bool `setting:"tls_skip_verify,zero,reload"`

	// Where the auth method that tasks log in to is mounted.
	JWTAuthBackendPath string `setting:"jwt_auth_backend_path"`
	// The role of jobs that name none; by default the auth method's.
	Role string `setting:"create_from_role"`
	// The role that the leader logs in to, to revoke the tokens of a lost node. muster's own.
	RevokeRole      string        `setting:"revoke_role"`
	DefaultIdentity VaultIdentity `setting:"default_identity"`

	// The token of a `keyring "transit"` that has none. Tasks never use it.
	Token model.Secret `setting:"token" json:"-"`
}

// VaultIdentity is what the servers sign for a task that has a vault block and no identity of its own for it.
type VaultIdentity struct {
	// The audience of the identity that a task logs in to Vault with.
	Audience []string `setting:"aud,commas"`
	// How long that identity lasts.
	TTL time.Duration `setting:"ttl"`
	// Also gives it to the task in a variable.
	Env bool `setting:"env"`
	// Also gives it to the task in a file.
	File bool `setting:"file"`
	// Where that file is in the task's folder.
	Filepath string `setting:"filepath"`
	// Further claims, which may hold variables such as ${job.id}.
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
	// Generated files often have a placeholder here while the block is off.
	if address, err := url.Parse(v.Address); v.Enabled && (err != nil || address.Scheme != "unix" && !isWebURL(address)) {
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
