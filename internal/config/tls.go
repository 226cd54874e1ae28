package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

// TLS secures the agent's ports, with the user's certificates or with the cluster's own.
type TLS struct {
	// Serves the API over TLS.
	HTTP bool `setting:"http" json:"EnableHTTP"`
	// Uses mutual TLS between agents.
	RPC bool `setting:"rpc" json:"EnableRPC"`
	// The authorities that others' certificates have to be from.
	CAFile string `setting:"ca_file,reload"`
	// The agent's certificate.
	CertFile string `setting:"cert_file,reload"`
	// That certificate's key.
	KeyFile string `setting:"key_file,reload"`
	// Requires a server's certificate to have the name server.REGION.nomad.
	VerifyServerHostname bool `setting:"verify_server_hostname,reload"`
	// Requires a certificate of each caller of the API.
	VerifyHTTPSClient bool `setting:"verify_https_client"`
	// The oldest TLS that is spoken; by default tls12.
	MinVersion string `setting:"tls_min_version,reload" json:"TLSMinVersion"`
	// The suites for TLS 1.2, with commas between them.
	CipherSuites string `setting:"tls_cipher_suites,reload" json:"TLSCipherSuites"`

	// Has the cluster issue the certificates for RPC. A join token implies it, and so does having joined. muster's own.
	Auto bool `setting:"auto"`
	// How long those last; by default 720h. muster's own.
	AutoCertTTL time.Duration `setting:"auto_cert_ttl"`
	// The token that the agent joins such a cluster with. muster's own.
	JoinToken model.Secret `setting:"join_token" json:"-"`

	// What the settings above come to.
	CAPath     string            `json:"-"` // a folder of authorities, if there is no CAFile
	Version    uint16            `json:"-"`
	Suites     []uint16          `json:"-"`
	Invitation *model.Invitation `json:"-"`
	// ConsulNames has certificates read by Consul's names, such as server.dc1.consul.
	ConsulNames bool `json:"-"`
	// Founds has the server that made the CA start a cluster, as bootstrap_expect = 1 would.
	Founds bool `json:"-"`
}

const (
	defaultCertTTL = 30 * 24 * time.Hour
	minCertTTL     = time.Minute
)

// IdentityFile holds what the agent has been given under TLS.Auto.
func (a *Agent) IdentityFile() string { return filepath.Join(a.DataDir, "tls", "identity.json") }

// TokensDir is where the first server of a cluster leaves its first tokens.
func (a *Agent) TokensDir() string { return filepath.Join(a.DataDir, "tokens") }

// resolveToken comes before all else, since a join token stands for settings that are left out.
func (l *loader) resolveToken() {
	a, t := l.agent, &l.agent.TLS
	if t.JoinToken == "" {
		return
	}
	var err error
	if t.Invitation, err = model.ParseInvitation(t.JoinToken); err != nil {
		l.refuse("tls.join_token", "is wrong: %v", err)
		return
	}
	if l.settings["region"].at == "" {
		a.Region = t.Invitation.Region
	}
	switch {
	case t.Invitation.Role == model.JoinAsServer:
		a.Server.Enabled = true
	case a.Server.Enabled || a.DevMode:
		l.refuse("tls.join_token", "is for a node; a server needs one from \"join-token create -server\"")
	case a.Region != t.Invitation.Region:
		l.refuse("tls.join_token", "is for region %q, not %q", t.Invitation.Region, a.Region)
	default:
		a.Client.Enabled = true
	}
}

// joins is true of an agent that has a token or an identity. It must not fall back to plain TCP because a flag was left out.
func (a *Agent) joins() bool {
	if a.TLS.JoinToken != "" || a.DataDir == "" {
		return a.TLS.JoinToken != ""
	}
	_, err := os.Stat(a.IdentityFile())
	return !os.IsNotExist(err)
}

func (l *loader) resolveTLS() {
	a, t := l.agent, &l.agent.TLS
	s, joins := &a.Server, a.joins()
	t.Founds = t.Auto && t.JoinToken == "" && s.BootstrapExpect+len(s.StartJoin)+len(s.RetryJoin) == 0
	switch t.Auto = t.Auto || joins; {
	case t.Auto && t.RPC:
		l.refuse("tls.rpc", "uses your own certificates, but this agent has the cluster's, through tls.auto, a join token or %s: keep one or the other", a.IdentityFile())
	case t.Auto && !joins && !s.Enabled:
		l.refuse("tls.auto", "starts a cluster, which takes a server; a node needs -join-token")
	case t.Auto && !joins && s.BootstrapExpect > 1:
		l.refuse("tls.auto", "is for the first server alone, so leave out bootstrap_expect; the others need -join-token")
	case t.Invitation != nil && s.Enabled && s.BootstrapExpect == 1 && a.Region == t.Invitation.Region && l.faults == 0:
		l.refuse("tls.join_token", "joins region %q, of which bootstrap_expect = 1 or -dev would start a second", a.Region)
	}
	if t.Auto && l.settings["acl.enabled"].at == "" {
		a.ACL.Enabled = true
	}
	if t.AutoCertTTL = cmp.Or(t.AutoCertTTL, defaultCertTTL); t.AutoCertTTL < minCertTTL {
		l.refuse("tls.auto_cert_ttl", "must be at least %v, not %v", minCertTTL, t.AutoCertTTL)
	}
	l.checkCertificateFiles()
	l.resolveCiphers("tls.", t)
}

func (l *loader) checkCertificateFiles() {
	t := &l.agent.TLS
	for _, use := range []struct {
		on    bool
		path  string
		needs []string
	}{
		{t.HTTP, "tls.http", []string{"tls.cert_file", "tls.key_file"}},
		{t.RPC, "tls.rpc", []string{"tls.ca_file", "tls.cert_file", "tls.key_file"}},
		{t.HTTP && t.VerifyHTTPSClient, "tls.verify_https_client", []string{"tls.ca_file"}},
	} {
		if missing := slices.DeleteFunc(use.needs, func(path string) bool { return l.settings[path].at != "" }); use.on && len(missing) > 0 {
			l.refuse(use.path, "needs %s", strings.Join(missing, " and "))
		}
	}
	if t.VerifyHTTPSClient && !t.HTTP {
		l.note("tls.verify_https_client", "has no effect without tls.http")
	}
	if t.CertFile != "" && !t.HTTP && !t.RPC {
		l.note("tls.cert_file", "has no effect without tls.http or tls.rpc")
	}
	if t.RPC && !t.VerifyServerHostname {
		l.warn(l.settings["tls.rpc"].at, "tls.verify_server_hostname is off, so any certificate of the CA that is not a client's or the CLI's passes for a server's")
	}
}

func (l *loader) resolveCiphers(section string, t *TLS) {
	versions := map[string]uint16{"tls10": tls.VersionTLS10, "tls11": tls.VersionTLS11, "tls12": tls.VersionTLS12, "tls13": tls.VersionTLS13}
	if t.Version = versions[cmp.Or(t.MinVersion, "tls12")]; t.Version == 0 {
		l.refuse(section+"tls_min_version", "must be tls10, tls11, tls12 or tls13, not %q", t.MinVersion)
	}
	for _, name := range splitCommas(t.CipherSuites) {
		known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
		// Nomad names the ChaCha20 suites without their hash.
		i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return s.Name == name || s.Name == name+"_SHA256" })
		if i < 0 || strings.Contains(name, "_RC4_") || strings.Contains(name, "_3DES_") {
			l.refuse(section+"tls_cipher_suites", "has %q, which is unknown or broken", name)
			continue
		}
		t.Suites = append(t.Suites, known[i].ID)
	}
}

// checkReachable refuses a server that would join other machines with an address that only it can reach.
func (l *loader) checkReachable() {
	isLoopback := func(address string) bool {
		host, _, _ := splitAddress(address)
		return net.ParseIP(host).IsLoopback()
	}
	if a := l.agent; a.TLS.Invitation != nil && isLoopback(a.Advertise.RPC) && !slices.ContainsFunc(a.TLS.Invitation.Servers, isLoopback) {
		l.refuse("tls.join_token", "cannot start a server that the others are unable to reach: pass -bind, or set bind_addr")
	}
}

// exposure says what would secure a listener that other machines can reach, or "" if nothing more is needed.
func (a *Agent) exposure(listener string) string {
	if a.DiscoveryOnly {
		return a.consulExposure(listener)
	}
	switch t := &a.TLS; {
	case a.Insecure:
	case listener == "http" && (!t.HTTP || !a.ACL.Enabled):
		return "acl.enabled and tls.http for the HTTP API"
	case !a.Server.Enabled: // a node opens no other port
	case listener == "rpc" && (t.Auto || t.RPC) && !a.ACL.Enabled:
		return "acl.enabled for the RPC port"
	case t.Auto:
	case listener == "rpc" && !t.RPC:
		return "-auto-tls, -join-token or tls.rpc for the RPC port"
	case listener == "serf" && a.Server.Encrypt == "":
		return "-auto-tls, -join-token or server.encrypt for gossip"
	}
	return ""
}
