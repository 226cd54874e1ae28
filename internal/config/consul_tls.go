package config

import (
	"cmp"
	"strings"
)

// consulTLS is one section of Consul's tls block.
type consulTLS struct {
	// The authorities that callers' and servers' certificates have to be from.
	CAFile string `setting:"ca_file,reload"`
	// A folder of such files, if there is no `ca_file`.
	CAPath string `setting:"ca_path,reload"`
	// The agent's certificate.
	CertFile string `setting:"cert_file,reload"`
	// That certificate's key.
	KeyFile string `setting:"key_file,reload"`
	// The oldest TLS that is spoken; by default TLSv1_2.
	MinVersion string `setting:"tls_min_version,reload"`
	// The suites for TLS 1.2, with commas between them.
	CipherSuites string `setting:"tls_cipher_suites,reload"`
	// Requires a certificate of each caller.
	VerifyIncoming bool `setting:"verify_incoming"`
	// Uses TLS to other agents. Between them it is always mutual.
	VerifyOutgoing bool `setting:"verify_outgoing"`
	// Requires a server's certificate to have the name server.DATACENTER.consul.
	VerifyServerHostname bool `setting:"verify_server_hostname,reload"`
}

func (l *loader) resolveConsulTLS() {
	a, c := l.agent, &l.agent.Consul
	for path := range l.settings {
		if name, ok := strings.CutPrefix(path, "consul.tls.defaults."); ok {
			l.inherit("consul.tls.https."+name, path)
			l.inherit("consul.tls.internal_rpc."+name, path)
		}
	}
	a.Discovery.HTTPS = l.fromConsulTLS("consul.tls.https.", &c.TLSForHTTPS)
	if a.Discovery.HTTPS.VerifyHTTPSClient = c.TLSForHTTPS.VerifyIncoming; c.TLSForHTTPS.VerifyIncoming && c.TLSForHTTPS.CAFile+c.TLSForHTTPS.CAPath == "" {
		l.refuse("consul.tls.https.verify_incoming", "needs a ca_file")
	}

	// Between agents TLS is mutual or absent, so asking for a half gives the whole.
	rpc := &c.TLSForRPC
	if !rpc.VerifyIncoming && !rpc.VerifyOutgoing && !rpc.VerifyServerHostname {
		return
	}
	a.TLS = l.fromConsulTLS("consul.tls.internal_rpc.", rpc)
	if a.TLS.RPC = true; rpc.CAFile+rpc.CAPath == "" || rpc.CertFile == "" || rpc.KeyFile == "" {
		l.fail("", "TLS between agents needs a ca_file, a cert_file and a key_file on every agent")
	}
	if !rpc.VerifyServerHostname {
		l.warn("", "verify_server_hostname is off, so any certificate of the CA that is not a client's or the CLI's passes for a server's")
	}
}

func (l *loader) fromConsulTLS(section string, from *consulTLS) TLS {
	versions := map[string]string{"TLS_AUTO": "tls12", "TLSv1_0": "tls10", "TLSv1_1": "tls11", "TLSv1_2": "tls12", "TLSv1_3": "tls13"}
	t := TLS{
		CAFile: from.CAFile, CAPath: from.CAPath, CertFile: from.CertFile, KeyFile: from.KeyFile, VerifyServerHostname: from.VerifyServerHostname,
		MinVersion: cmp.Or(versions[from.MinVersion], from.MinVersion), CipherSuites: from.CipherSuites, ConsulNames: true,
	}
	l.resolveCiphers(section, &t)
	return t
}

// consulExposure is exposure in Consul's words.
func (a *Agent) consulExposure(listener string) string {
	switch {
	case a.Insecure || !a.Server.Enabled:
	case listener == "rpc" && !a.TLS.RPC:
		return "tls.defaults.verify_incoming and its certificates for the RPC port"
	case listener == "serf" && a.Server.Encrypt == "":
		return "encrypt for gossip"
	}
	return ""
}
