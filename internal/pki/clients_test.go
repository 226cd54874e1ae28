package pki_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/driver/docker"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/vault"
)

func TestClientsTakeFilesWithAByteOrderMark(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"cluster_id": "a"}`)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, append([]byte("\ufeff"), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...), 0o600))
		return path
	}
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	cert, key := save("CERTIFICATE", server.Certificate().Raw), save("PRIVATE KEY", der)
	logger := slog.New(slog.DiscardHandler)

	toVault, err := vault.New(config.Vault{Enabled: true, Address: server.URL, CAFile: cert, CertFile: cert, KeyFile: key})
	require.NoError(t, err)
	_, err = toVault.Attributes(t.Context())
	require.NoError(t, err)

	_, err = keyring.NewTransit(config.Keyring{Address: server.URL, CACert: cert, ClientCert: cert, ClientKey: key})
	require.NoError(t, err)

	toConsul, err := consullink.New(config.ConsulAgent{
		Address: server.Listener.Addr().String(), SSL: true, VerifySSL: true, Timeout: time.Minute, CAFile: cert, CertFile: cert, KeyFile: key,
	}, logger)
	require.NoError(t, err)
	_, err = toConsul.Describe(t.Context())
	require.NoError(t, err)

	plugin := config.Docker{Endpoint: server.URL, TLS: config.DockerTLS{CA: cert, Cert: cert, Key: key}}
	engine, err := docker.Open(docker.Options{Name: "docker", Plugin: plugin, StateDir: t.TempDir(), Logger: logger})
	require.NoError(t, err)
	engine.Close()

	require.NoError(t, os.Truncate(cert, 0))
	_, err = vault.New(config.Vault{Enabled: true, Address: server.URL, CAFile: cert})
	require.ErrorContains(t, err, "is empty")
}
