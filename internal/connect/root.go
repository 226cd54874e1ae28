package connect

import (
	"cmp"
	"crypto"
	"crypto/sha1" // it only names a root, as Consul does
	"crypto/x509"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

// Configure returns the primary datacenter's authority as it is after a configuration.
// The old one is nil at first. A new root is signed by the one before as well, so that
// peers who trust either accept the leaves of both.
func Configure(old *model.ConnectCA, c Configuration, now time.Time) (*model.ConnectCA, error) {
	ca := &model.ConnectCA{TrustDomain: cmp.Or(c.ClusterID, model.NewID().String()) + ".consul"}
	if old != nil {
		*ca = *old
	}
	was := ca.Settings
	ca.Settings = c.CASettings
	ca.Settings.KeyType, ca.Settings.KeyBits = cmp.Or(c.KeyType, was.KeyType, ecKey), cmp.Or(c.KeyBits, was.KeyBits, 256)
	ca.Settings.Supplied = was.Supplied

	var key crypto.Signer
	var root *x509.Certificate
	var err error
	switch sameKind := ca.Settings.KeyType == was.KeyType && ca.Settings.KeyBits == was.KeyBits; {
	case c.PrivateKey != "":
		key, root, err = c.supplied()
	case old != nil && IsPrimary(old) && sameKind && !c.Rotate:
		return outlastLeaves(ca, was.LeafTTL, now), nil
	default:
		key, err = newKey(ca.Settings.KeyType, ca.Settings.KeyBits)
	}
	if err != nil {
		return nil, err
	}
	ca.Settings.Supplied = c.PrivateKey != ""
	ca.Settings.KeyType, ca.Settings.KeyBits = kindOf(key.Public())
	if old != nil && !c.Rotate && isActive(old, key, root) {
		return outlastLeaves(ca, was.LeafTTL, now), nil
	}
	if root == nil {
		template := authorityTemplate(ca.TrustDomain, "pri", now.Add(ca.Settings.RootTTL))
		if root, err = create(template, template, key.Public(), key, now); err != nil {
			return nil, err
		}
	}
	return rotate(outlastLeaves(ca, was.LeafTTL, now), root, key, !c.WithoutCrossSigning, now)
}

// outlastLeaves keeps the active root trusted, should it be replaced, for as long as the leaves signed so far may live.
func outlastLeaves(ca *model.ConnectCA, leafTTL time.Duration, now time.Time) *model.ConnectCA {
	if len(ca.Roots) > 0 && ca.Settings.LeafTTL < leafTTL {
		ca.Roots = slices.Clone(ca.Roots)
		ca.Roots[0].RetireTime = max(ca.Roots[0].RetireTime, model.At(now.Add(leafTTL)))
	}
	return ca
}

// supplied reads the operator's own key, and its certificate if there is one.
func (c *Configuration) supplied() (key crypto.Signer, root *x509.Certificate, err error) {
	if key, err = parseKey(c.PrivateKey); err != nil {
		return nil, nil, model.Invalidf("PrivateKey: %w", err)
	}
	if err := checkKeyKind(kindOf(key.Public())); err != nil || c.RootCert == "" {
		return key, nil, err
	}
	switch root, err = parseCert(c.RootCert); {
	case err != nil:
		err = model.Invalidf("RootCert: %w", err)
	case !root.IsCA || root.KeyUsage != 0 && root.KeyUsage&x509.KeyUsageCertSign == 0:
		err = model.Invalidf("RootCert may not sign certificates")
	case !sameKey(key.Public(), root.PublicKey):
		err = model.Invalidf("RootCert is not the certificate of PrivateKey")
	}
	return key, root, err
}

func isActive(ca *model.ConnectCA, key crypto.Signer, root *x509.Certificate) bool {
	active, err := parseCert(ca.Roots[0].RootCert)
	return err == nil && IsPrimary(ca) && sameKey(key.Public(), active.PublicKey) && (root == nil || root.Equal(active))
}

func rotate(ca *model.ConnectCA, cert *x509.Certificate, key crypto.Signer, crossSign bool, now time.Time) (_ *model.ConnectCA, err error) {
	if now.Before(cert.NotBefore) || !now.Before(cert.NotAfter) {
		return nil, model.Invalidf("RootCert is valid only from %s to %s", cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339))
	}
	id := sha1.Sum(cert.Raw)
	root := model.CARoot{
		ID: hexPairs(id[:]), SigningKeyID: hexPairs(cert.SubjectKeyId), RootCert: encodeCert(cert),
		NotBefore: model.At(cert.NotBefore), NotAfter: model.At(cert.NotAfter),
	}
	root.PrivateKeyType, root.PrivateKeyBits = kindOf(key.Public())
	older := slices.Clone(ca.Roots)
	if len(older) > 0 {
		older[0].RetireTime = max(older[0].RetireTime, model.At(now.Add(2*ca.Settings.LeafTTL)))
		// An intermediate cannot vouch for a root, nor can a root that has expired.
		if crossSign && IsPrimary(ca) && model.At(now) < older[0].NotAfter {
			cross, err := issue(ca, &x509.Certificate{
				RawSubject: cert.RawSubject, SubjectKeyId: cert.SubjectKeyId, URIs: cert.URIs,
				IsCA: true, KeyUsage: cert.KeyUsage, NotAfter: older[0].RetireTime.Time(),
			}, cert.PublicKey, now)
			if err != nil {
				return nil, err
			}
			root.IntermediateCerts = []string{encodeCert(cross)}
		}
	}
	ca.Roots = append([]model.CARoot{root}, slices.DeleteFunc(older, func(old model.CARoot) bool { return old.ID == root.ID })...)
	ca.SignerCert = root.RootCert
	ca.SignerKey, err = encodeKey(key)
	return ca, err
}

// Upkeep returns the primary's authority with what is due done, or else nil and when something will be.
// It forgets the roots that have retired, and replaces one of its own making that nears its end.
func Upkeep(ca *model.ConnectCA, now time.Time) (due *model.ConnectCA, next time.Time, err error) {
	active := ca.Roots[0]
	if !ca.Settings.Supplied {
		next = partWay(active.NotBefore.Time(), active.NotAfter.Time(), 0.6)
	}
	if !IsPrimary(ca) || !next.IsZero() && !now.Before(next) { // the first, in a datacenter that was made the primary
		due, err = Configure(ca, Configuration{CASettings: ca.Settings, Rotate: true}, now)
		return due, next, err
	}
	kept := []model.CARoot{active}
	for _, root := range ca.Roots[1:] {
		if retire := root.RetireTime.Time(); now.Before(retire) {
			if kept = append(kept, root); next.IsZero() || retire.Before(next) {
				next = retire
			}
		}
	}
	if len(kept) == len(ca.Roots) {
		return nil, next, nil
	}
	if len(kept) == 1 {
		kept[0].IntermediateCerts = nil
	}
	due = new(*ca)
	due.Roots = kept
	return due, next, nil
}
