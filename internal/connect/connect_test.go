package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func configure(t *testing.T, old *model.ConnectCA, settings map[string]string) *model.ConnectCA {
	t.Helper()
	c, err := ParseConfiguration("", settings)
	require.NoError(t, err)
	ca, err := Configure(old, c, time.Now())
	require.NoError(t, err)
	return ca
}

func signer(ca *model.ConnectCA) func(Request) (Signed, error) {
	return func(r Request) (Signed, error) { return SignLeaf(ca, "dc1", r, time.Now()) }
}

func leafOf(t *testing.T, ca *model.ConnectCA) *Leaf {
	t.Helper()
	leaf, err := newLeaf("web", signer(ca))
	require.NoError(t, err)
	return leaf
}

// verify is what a peer does that trusts only those roots.
func verify(leaf *Leaf, roots ...model.CARoot) error {
	pair, err := tls.X509KeyPair([]byte(leaf.Chain), []byte(leaf.Key))
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Intermediates.AppendCertsFromPEM([]byte(leaf.Chain))
	for _, root := range roots {
		options.Roots.AppendCertsFromPEM([]byte(root.RootCert))
	}
	_, err = pair.Leaf.Verify(options)
	return err
}

func TestRotationBreaksNoPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := configure(t, nil, nil)
		ca := configure(t, old, map[string]string{"private_key_bits": "384", "LeafCertTTL": "1h"})
		require.Len(t, ca.Roots, 2)
		before, after := leafOf(t, old), leafOf(t, ca)
		assert.NoError(t, verify(after, old.Roots...), "by a peer that has not heard")
		assert.NoError(t, verify(after, ca.Roots[0]))
		assert.NoError(t, verify(before, ca.Roots...))

		due, next, err := Upkeep(ca, time.Now())
		require.NoError(t, err)
		require.Nil(t, due)
		assert.False(t, next.Before(before.ValidBefore), "the old root outlasts its leaves, though new ones are shorter")
		due, _, err = Upkeep(ca, next)
		require.NoError(t, err)
		require.Len(t, due.Roots, 1)
		assert.Equal(t, ca.Roots[0].ID, due.Roots[0].ID)
	})
}

func TestOnlyANewKeyReplacesTheRoot(t *testing.T) {
	other := configure(t, nil, nil)
	own := map[string]string{"PrivateKey": string(other.SignerKey), "RootCert": other.SignerCert}
	ca := configure(t, configure(t, nil, nil), own)
	assert.Equal(t, other.Roots[0].ID, ca.Roots[0].ID)
	assert.Equal(t, ca.Roots, configure(t, ca, own).Roots)
	assert.Equal(t, ca.Roots, configure(t, ca, map[string]string{"LeafCertTTL": "100h", "PrivateKeyType": "ec"}).Roots)
	assert.Len(t, configure(t, ca, map[string]string{"Rotate": "true"}).Roots, 3)

	late := time.Now().Add(9 * year)
	due, _, err := Upkeep(ca, late)
	require.NoError(t, err)
	assert.Equal(t, ca.Roots[0].ID, due.Roots[0].ID, "the operator's root stays")
	due, _, err = Upkeep(other, late)
	require.NoError(t, err)
	assert.NotEqual(t, other.Roots[0].ID, due.Roots[0].ID, "muster's own is renewed")

	own["RootCert"] = configure(t, nil, nil).SignerCert
	_, err = ParseConfiguration("", own)
	assert.ErrorContains(t, err, "not the certificate of PrivateKey")
}

func TestASecondaryChainsToThePrimary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary := configure(t, nil, nil)
		follow := func(own *model.ConnectCA) *model.ConnectCA {
			due, _, err := Follow(own, PublicOf(primary), "dc2", time.Now(), func(r Request) (Signed, error) { return SignIntermediate(primary, r, time.Now()) })
			require.NoError(t, err)
			return due
		}
		ca, first := follow(nil), primary.Roots[0]
		assert.NoError(t, verify(leafOf(t, ca), first))
		assert.Nil(t, follow(ca))

		time.Sleep(year / 2)
		assert.NotEqual(t, ca.SignerKey, follow(ca).SignerKey)

		primary = configure(t, primary, map[string]string{"Rotate": "true"})
		leaf := leafOf(t, follow(ca))
		assert.NoError(t, verify(leaf, first))
		assert.NoError(t, verify(leaf, primary.Roots[0]))
	})
}

func TestLeavesAreRenewedAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leaves Leaves
		ca := configure(t, nil, nil)
		down := func(Request) (Signed, error) { return Signed{}, errors.New("no servers") }
		first, err := leaves.Get("a b/c", ca.Roots[0].ID, signer(ca))
		require.NoError(t, err)
		id, err := ParseServiceID(first.URI)
		require.NoError(t, err)
		assert.Equal(t, ServiceID{ca.TrustDomain, "dc1", "a b/c"}, id)

		_, err = leaves.Get("a b/c", ca.Roots[0].ID, down)
		assert.NoError(t, err, "it is cached")

		time.Sleep(time.Until(first.RenewAt))
		leaf, err := leaves.Get("a b/c", ca.Roots[0].ID, down)
		assert.Error(t, err)
		assert.Same(t, first, leaf)
		leaf, err = leaves.Get("a b/c", ca.Roots[0].ID, signer(ca))
		require.NoError(t, err)
		assert.Greater(t, leaf.Index, first.Index)
		assert.NotEqual(t, first.Key, leaf.Key)

		time.Sleep(ca.Settings.LeafTTL)
		leaf, _ = leaves.Get("a b/c", ca.Roots[0].ID, down)
		assert.Nil(t, leaf)
	})
}
