package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/configentry"
)

// The kinds of Consul's that others refer to.
const (
	consulPolicyKind = "Consul policies"
	consulRoleKind   = "Consul roles"
)

func consulKinds() []kind {
	const (
		onlyDefault = "muster has only the default one, and nothing in this one is copied"
		noLogin     = "muster's tasks need no login: give them policies named workload/NAMESPACE/JOB, and give other programs tokens"
	)
	return []kind{
		staying("Consul namespaces", tenancyPart, "/v1/namespaces", onlyDefault),
		staying("admin partitions", tenancyPart, "/v1/partitions", onlyDefault),
		{name: consulPolicyKind, part: aclPart, list: listConsulPolicies},
		{name: consulRoleKind, part: aclPart, list: listConsulRoles},
		{name: "Consul tokens", part: aclPart, list: listConsulTokens},
		staying("Consul auth methods", aclPart, "/v1/acl/auth-methods", noLogin),
		staying("Consul binding rules", aclPart, "/v1/acl/binding-rules", noLogin),
		{name: "keys", part: "kv", pages: keyPages},
		{name: "config entries", part: "mesh", pages: entryPages},
		{name: "intentions", part: "mesh", list: listIntentions},
		staying("peerings", "mesh", "/v1/peerings", "muster has no cluster peering: join datacenters with retry_join_wan"),
		{name: "catalog nodes", part: "catalog", list: listNodes},
		{name: "prepared queries", part: "catalog", list: listQueries},
	}
}

// entryPages has each kind of config entry after those that decide whether it is valid.
func entryPages(context.Context, ...*reader) (pages []lister, _ error) {
	for _, kind := range []string{
		consul.ProxyDefaults, consul.MeshConfig, consul.ServiceDefaults, consul.ServiceResolver, consul.ServiceSplitter, consul.ServiceRouter,
		consul.JWTProvider, consul.ExportedServices, consul.IngressGateway, consul.TerminatingGateway,
		consul.InlineCertificate, consul.FileSystemCertificate, consul.APIGateway, consul.HTTPRoute, consul.TCPRoute,
		consul.SamenessGroup, consul.RateLimitIPConfig, consul.RateLimit,
	} {
		pages = append(pages, func(ctx context.Context, from *reader) ([]*object, error) {
			objects, err := listEntries(ctx, from, kind)
			if lacksKind(err) {
				return nil, nil
			}
			for _, o := range objects {
				o.notes = append(o.notes, "muster stores it but does not act on it: its mesh is a TCP proxy, with no Envoy, gateways or routing")
			}
			return objects, err
		})
	}
	return pages, nil
}

// lacksKind reports whether that version or edition has no such config entries.
func lacksKind(err error) bool {
	return says(err, "invalid config entry kind") || says(err, "Enterprise")
}

func listEntries(ctx context.Context, from *reader, kind string) (objects []*object, _ error) {
	rows, err := listAll[json.RawMessage](ctx, from, "/v1/config/"+kind)
	for _, row := range rows {
		entry, err := consul.DecodeConfigEntryFromJSON(row)
		if err != nil {
			return nil, fmt.Errorf("a %s entry: %w", kind, err)
		}
		objects = append(objects, entryObject(entry))
	}
	return objects, err
}

func entryObject(entry consul.ConfigEntry) *object {
	id := entry.GetKind() + "/" + entry.GetName()
	o := &object{id: id, name: id, index: entry.GetModifyIndex()}
	if intentions, ok := entry.(*consul.ServiceIntentionsConfigEntry); ok {
		o.name = "to " + entry.GetName()
		if intentions.JWT != nil || slices.ContainsFunc(intentions.Sources, func(s *consul.SourceIntention) bool { return len(s.Permissions) > 0 }) {
			o.notes = []string{"muster's mesh sees no HTTP, so it denies a source that has Permissions or needs a JWT: give that source an Action"}
		}
	}
	row, err := configentry.Row(entry)
	if o.refusal = cmp.Or(configentry.CheckKind(entry.GetKind()), err); o.refusal == nil {
		o.digest = digestOf(json.RawMessage(row.Body))
	}
	o.write = func(ctx context.Context, to *destination, old *object) error {
		return to.swap(ctx, fmt.Sprint("/v1/config?cas=", cas(old)), []byte(row.Body))
	}
	return o
}

// listIntentions gives each destination's as one config entry, which is how Consul has kept them since 1.9.
func listIntentions(ctx context.Context, from *reader) ([]*object, error) {
	objects, err := listEntries(ctx, from, consul.ServiceIntentions)
	if !lacksKind(err) {
		return objects, err
	}
	intentions, err := listAll[*consul.Intention](ctx, from, "/v1/connect/intentions")
	slices.SortFunc(intentions, func(a, b *consul.Intention) int {
		return cmp.Or(strings.Compare(a.DestinationName, b.DestinationName), strings.Compare(a.SourceName, b.SourceName))
	})
	var entries []*consul.ServiceIntentionsConfigEntry
	for i, intention := range intentions {
		if i == 0 || intentions[i-1].DestinationName != intention.DestinationName {
			entries = append(entries, &consul.ServiceIntentionsConfigEntry{Kind: consul.ServiceIntentions, Name: intention.DestinationName})
		}
		entry := entries[len(entries)-1]
		source := &consul.SourceIntention{
			Name: intention.SourceName, Action: intention.Action, Description: intention.Description, LegacyID: intention.ID, LegacyMeta: intention.Meta,
			LegacyCreateTime: new(intention.CreatedAt.UTC()), LegacyUpdateTime: new(intention.UpdatedAt.UTC()),
		}
		entry.Sources = append(entry.Sources, source)
		// Open-source Consul has one namespace, which * covers too. Any other is for validation to refuse.
		if intention.SourceNS != "default" && intention.SourceNS != "*" {
			source.Namespace = intention.SourceNS
		}
		if intention.DestinationNS != "default" && intention.DestinationNS != "*" {
			entry.Namespace = intention.DestinationNS
		}
	}
	for _, entry := range entries {
		objects = append(objects, entryObject(entry))
	}
	return objects, err
}
