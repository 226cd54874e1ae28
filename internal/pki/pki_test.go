package pki

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
)

const month = 30 * 24 * time.Hour

func serverConfig(t *testing.T) Config {
	return Config{Path: filepath.Join(t.TempDir(), "identity"), Region: "global", Server: true, Lifetime: month, Logger: slog.New(slog.DiscardHandler)}
}

func open(t *testing.T, config Config) *Keeper {
	k, err := Open(t.Context(), config)
	require.NoError(t, err)
	return k
}

func joinedNode(t *testing.T) Config {
	node := serverConfig(t)
	node.Server, node.NodeID = false, model.NewID()
	request, key, err := newRequest()
	require.NoError(t, err)
	grant, err := open(t, serverConfig(t)).GrantNode(node.NodeID.String(), request, nil)
	require.NoError(t, err)
	require.NoError(t, identity{Region: node.Region, Grant: *grant, Key: key}.write(node.Path))
	return node
}

func TestANodeMayStopDuringAnOverdueRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := joinedNode(t)
		time.Sleep(month / 2) // with the node off
		k := open(t, node)
		running, stop := context.WithCancel(t.Context())
		defer stop()
		require.NotPanics(t, func() {
			k.Run(running, func() []string {
				stop()
				return nil
			})
		})
	})
}

func TestAServerIsNeverNearExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := serverConfig(t)
		first := open(t, config)
		running, stop := context.WithTimeout(t.Context(), 2*month)
		defer stop()
		first.Run(running, nil)
		require.Greater(t, time.Until(first.leaf.NotAfter), month-25*time.Hour)

		time.Sleep(100 * month) // with every server off
		again := open(t, config)
		require.Equal(t, first.Pin(), again.Pin())
		require.Equal(t, month, time.Until(again.leaf.NotAfter).Round(time.Minute))
	})
}

func TestAnIdentityThatWillNotDoIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := joinedNode(t)
		open(t, node)

		refused := func(reason string, change func(*Config)) {
			changed := node
			change(&changed)
			_, err := Open(t.Context(), changed)
			require.ErrorContains(t, err, reason)
		}
		refused("cannot be a server", func(c *Config) { c.Server = true })
		refused(`joined region "global"`, func(c *Config) { c.Region = "eu" })
		refused("of another cluster", func(c *Config) { c.Invitation = new(model.Invitation) })
		refused("expired at", func(*Config) { time.Sleep(month + time.Second) })
		for text, reason := range map[string]string{`{"Format": 2}`: "run a newer one", `{"Format": 1, "CA`: "is damaged"} {
			refused(reason, func(c *Config) { require.NoError(t, os.WriteFile(c.Path, []byte(text), 0o600)) })
		}
	})
}

func TestFilesFromWindows(t *testing.T) {
	ca, err := newCA()
	require.NoError(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Cert})) + string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: ca.Key}))
	text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	require.NoError(t, err)
	for _, content := range [][]byte{[]byte(text), wide} {
		path := filepath.Join(t.TempDir(), "all.pem")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		trust, err := FromFiles(&config.TLS{CAFile: path, CertFile: path, KeyFile: path})
		require.NoError(t, err)
		require.Equal(t, ca.Cert, trust.Certificate.Leaf.Raw)
		require.Len(t, trust.CAs, 1)
	}
}
