package consulapi

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const rootsPath, signPath = "/v1/connect/ca/roots", "/v1/internal/connect/leaf"

func (a *API) connectRoutes() []route.Route {
	// Its settings decide what the whole mesh trusts, so to read them is as much as to write them.
	operate, ofService := needs(consulacl.Write, consulacl.Operator), onPath(consulacl.Write, consulacl.Service, "service")
	routes := []route.Route{
		{Get: rootsPath, Allow: route.Public, Do: route.Read(readRoots)},
		{Get: "/v1/agent/connect/ca/roots", Allow: route.Public, Do: route.Read(readRoots)},
		{Get: "/v1/agent/connect/ca/leaf/{service...}", At: route.Local, Allow: ofService, Do: route.Do(a.readLeaf)},
		{Get: "/v1/connect/ca/configuration", Allow: operate, Do: route.Read(readCAConfig)},
		{Put: "/v1/connect/ca/configuration", At: route.AuthoritativeRegion, Allow: operate, Do: route.With(putCAConfig)},
		{Put: signPath, Allow: filtered, Do: route.With(signLeaf)},
		{Get: replicate.CAPath, Allow: route.Public, Do: route.Read(readPublicCA)},
		{Put: replicate.CAPath, Allow: operate, Do: route.With(signIntermediate)},
	}
	if !a.Config.Discovery.Connect.Enabled {
		return refusing(routes, model.Conflictf("Connect must be enabled in order to use this endpoint"))
	}
	return routes
}

func authority(s *store.Snapshot) (*model.ConnectCA, error) {
	if ca := store.ConnectCA.Get(s); ca != nil {
		return ca, nil
	}
	return nil, model.Unavailablef("the Connect CA is not set up yet")
}

type rootList struct {
	ActiveRootID string
	TrustDomain  string
	Roots        []rootView
}

type rootView struct {
	model.CARoot
	Name                string
	ExternalTrustDomain string
	Active              bool
	model.Stamp
}

func readRoots(r *route.Request, s *store.Snapshot) (any, error) {
	list := rootList{Roots: []rootView{}}
	var bundle strings.Builder
	if ca := store.ConnectCA.Get(s); ca != nil {
		list.ActiveRootID, list.TrustDomain = ca.Roots[0].ID, ca.TrustDomain
		for i, root := range ca.Roots {
			list.Roots = append(list.Roots, rootView{root, "Consul CA Primary Cert", strings.TrimSuffix(ca.TrustDomain, ".consul"), i == 0, ca.Stamp})
			bundle.WriteString(root.RootCert + strings.Join(root.IntermediateCerts, ""))
		}
	}
	if r.Flag("pem") {
		return route.Stream{ContentType: "application/pem-certificate-chain", Write: func(body *route.Body) error {
			_, err := io.WriteString(body, bundle.String())
			return err
		}}, nil
	}
	return list, nil
}

// readPublicCA has no roots until the CA is set up, so that another datacenter can wait for it.
func readPublicCA(_ *route.Request, s *store.Snapshot) (public connect.Public, _ error) {
	if ca := store.ConnectCA.Get(s); ca != nil {
		public = connect.PublicOf(ca)
	}
	return public, nil
}

// readCAConfig never shows a private key, not even one that the operator gave.
func readCAConfig(_ *route.Request, s *store.Snapshot) (*api.CAConfig, error) {
	ca, err := authority(s)
	if err != nil {
		return nil, err
	}
	text := func(d time.Duration) string {
		if d%time.Hour == 0 {
			return fmt.Sprintf("%dh", d/time.Hour)
		}
		return d.String()
	}
	return &api.CAConfig{Provider: connect.Provider, CreateIndex: ca.CreateIndex, ModifyIndex: ca.ModifyIndex, Config: map[string]any{
		"LeafCertTTL": text(ca.Settings.LeafTTL), "IntermediateCertTTL": text(ca.Settings.IntermediateTTL), "RootCertTTL": text(ca.Settings.RootTTL),
		"PrivateKeyType": ca.Settings.KeyType, "PrivateKeyBits": ca.Settings.KeyBits,
	}}, nil
}

type caConfigRequest struct {
	Provider                 string
	Config                   map[string]jsontext.Value
	ForceWithoutCrossSigning bool
}

func putCAConfig(r *route.Request, body *caConfigRequest) (route.Empty, error) {
	settings := map[string]string{}
	for name, value := range body.Config {
		var text string
		if json.Unmarshal(value, &text) != nil { // a number or a boolean
			text = string(value)
		}
		settings[name] = text
	}
	asked, errAsked := connect.ParseConfiguration(body.Provider, settings)
	old, errOld := authority(r.State())
	if err := cmp.Or(errAsked, errOld); err != nil {
		return route.Empty{}, err
	}
	if asked.ClusterID != "" && asked.ClusterID+".consul" != old.TrustDomain {
		return route.Empty{}, model.Invalidf("the trust domain cannot be changed")
	}
	asked.WithoutCrossSigning = body.ForceWithoutCrossSigning
	ca, err := connect.Configure(old, asked, time.Now())
	if err != nil {
		return route.Empty{}, err
	}
	command := &store.SetConnectCA{CA: *ca}
	if _, err = r.Write(command); err == nil && !command.Updated {
		err = model.Conflictf("the CA was changed at the same time; try again")
	}
	return route.Empty{}, err
}

func signLeaf(r *route.Request, request *connect.Request) (connect.Signed, error) {
	ca, err := authority(r.State())
	if err = cmp.Or(grant(r).Require(consulacl.Write, consulacl.Service, request.Name), err); err != nil {
		return connect.Signed{}, err
	}
	return connect.SignLeaf(ca, datacenter(r), *request, time.Now())
}

func signIntermediate(r *route.Request, request *connect.Request) (connect.Signed, error) {
	ca, err := authority(r.State())
	if err != nil {
		return connect.Signed{}, err
	}
	r.SetIndex(ca.ModifyIndex)
	return connect.SignIntermediate(ca, *request, time.Now())
}
