package connect

import (
	"reflect"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

// A Public is an authority without its key.
type Public struct {
	TrustDomain string
	Settings    model.CASettings
	Roots       []model.CARoot // the active one first
}

// PublicOf leaves out the key.
func PublicOf(ca *model.ConnectCA) Public { return Public{ca.TrustDomain, ca.Settings, ca.Roots} }

// Follow returns the authority of a secondary datacenter as it should now be, or nil if it is so,
// and when to look again. Its own, which is nil at first, gets a new intermediate from sign when
// the primary's root has changed or half the old one's life has passed.
func Follow(own *model.ConnectCA, primary Public, datacenter string, now time.Time, sign func(Request) (Signed, error)) (due *model.ConnectCA, next time.Time, err error) {
	if len(primary.Roots) == 0 {
		return nil, next, model.Unavailablef("the primary datacenter has no root yet")
	}
	ca := new(model.ConnectCA)
	if own != nil {
		if *ca = *own; len(own.Roots) == 0 { // a restored snapshot can hold anything
			own = nil
		}
	}
	ca.TrustDomain, ca.Settings, ca.Roots = primary.TrustDomain, primary.Settings, slices.Clone(primary.Roots)
	if own != nil {
		ca.Roots = append(ca.Roots, stillNeeded(own, primary, now)...)
	}
	if own == nil || own.Roots[0].ID != primary.Roots[0].ID || !now.Before(halfLife(own.SignerCert)) {
		request, key, err := newRequest(datacenter, ca.Settings.KeyType, ca.Settings.KeyBits)
		if err != nil {
			return nil, next, err
		}
		signed, err := sign(request)
		if err != nil {
			return nil, next, err
		}
		if signed.RootID != primary.Roots[0].ID {
			return nil, next, model.Unavailablef("the primary datacenter's root has changed again")
		}
		ca.SignerCert, ca.SignerKey = signed.Chain, key
	}
	if reflect.DeepEqual(ca, own) {
		return nil, halfLife(ca.SignerCert), nil
	}
	return ca, halfLife(ca.SignerCert), nil
}

// stillNeeded returns the roots that the primary does not list but this datacenter's leaves may yet
// chain to: it heard of a rotation late, or had a CA of its own before it joined.
func stillNeeded(own *model.ConnectCA, primary Public, now time.Time) (roots []model.CARoot) {
	for i, root := range own.Roots {
		if i == 0 {
			root.RetireTime = model.At(now.Add(2 * own.Settings.LeafTTL))
		}
		if model.At(now) < root.RetireTime && !slices.ContainsFunc(primary.Roots, func(r model.CARoot) bool { return r.ID == root.ID }) {
			roots = append(roots, root)
		}
	}
	return roots
}

// halfLife is long past for a certificate that cannot be read.
func halfLife(chain string) time.Time {
	cert, err := parseCert(chain)
	if err != nil {
		return time.Time{}
	}
	return partWay(cert.NotBefore, cert.NotAfter, 0.5)
}
