package configentry

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
)

// A Set is the entries of a datacenter, as they would be after a change.
type Set struct {
	Get func(model.ConfigKey) *model.ConfigEntry
	Of  func(kind string) iter.Seq[*model.ConfigEntry]
}

// With returns the set with one entry replaced, or removed if row is nil.
func (s Set) With(key model.ConfigKey, row *model.ConfigEntry) Set {
	return Set{
		Get: func(k model.ConfigKey) *model.ConfigEntry {
			if k == key {
				return row
			}
			return s.Get(k)
		},
		Of: func(kind string) iter.Seq[*model.ConfigEntry] {
			rows := slices.DeleteFunc(slices.Collect(s.Of(kind)), func(r *model.ConfigEntry) bool { return r.Key() == key })
			if row != nil && row.Kind == kind {
				rows = append(rows, row)
			}
			return slices.Values(rows)
		},
	}
}

// Find returns an entry as its type, or nil.
func Find[E api.ConfigEntry](s Set, kind, name string) (entry E, err error) {
	if row := s.Get(model.ConfigKey{Kind: kind, Name: name}); row != nil {
		var stored api.ConfigEntry
		stored, err = FromRow(row)
		entry, _ = stored.(E)
	}
	return entry, err
}

// Check refuses a set that a change to one key has left at odds with itself.
func (s Set) Check(changed model.ConfigKey) error {
	switch changed.Kind {
	case api.ServiceResolver:
		return s.checkRedirects(changed.Name)
	case api.ServiceDefaults, api.ServiceRouter, api.ServiceSplitter, api.ServiceIntentions:
		return s.checkProtocol(changed.Name)
	case api.ProxyDefaults:
		for _, kind := range []string{api.ServiceRouter, api.ServiceSplitter, api.ServiceIntentions} {
			for row := range s.Of(kind) {
				if err := s.checkProtocol(row.Name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkProtocol refuses what looks into requests, for a service that speaks only TCP.
func (s Set) checkProtocol(service string) error {
	protocol, err := s.protocol(service)
	if err != nil || protocol != "tcp" {
		return err
	}
	intentions, err := Find[*api.ServiceIntentionsConfigEntry](s, api.ServiceIntentions, service)
	if s.Get(model.ConfigKey{Kind: api.ServiceRouter, Name: service}) != nil || s.Get(model.ConfigKey{Kind: api.ServiceSplitter, Name: service}) != nil ||
		intentions != nil && slices.ContainsFunc(intentions.Sources, func(i *api.SourceIntention) bool { return len(i.Permissions) > 0 }) {
		return model.Invalidf("discovery chain %q uses a protocol %q that does not permit advanced routing or splitting behavior", service, protocol)
	}
	return err
}

func (s Set) protocol(service string) (string, error) {
	own, err := Find[*api.ServiceConfigEntry](s, api.ServiceDefaults, service)
	if err != nil {
		return "", err
	}
	if own != nil && own.Protocol != "" {
		return own.Protocol, nil
	}
	global, err := Find[*api.ProxyConfigEntry](s, api.ProxyDefaults, api.ProxyConfigGlobal)
	var protocol string
	if global != nil {
		protocol, _ = global.Config["protocol"].(string)
	}
	return cmp.Or(strings.ToLower(protocol), "tcp"), err
}

func (s Set) checkRedirects(service string) error {
	for path := []string{service}; ; {
		resolver, err := Find[*api.ServiceResolverConfigEntry](s, api.ServiceResolver, service)
		if resolver == nil || resolver.Redirect == nil || resolver.Redirect.Peer != "" || cmp.Or(resolver.Redirect.Service, service) == service {
			return err
		}
		service = resolver.Redirect.Service
		if slices.Contains(path, service) {
			return model.Invalidf("detected circular resolver redirect: [%s -> %s]", strings.Join(path, " -> "), service)
		}
		path = append(path, service)
	}
}
