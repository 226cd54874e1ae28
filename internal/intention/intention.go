// Package intention decides which service may connect to which. It is pure: a server
// gives it the config entries, and a proxy the intentions that it last heard of.
package intention

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
)

// Wildcard stands for every service.
const Wildcard = "*"

// Precedence ranks an intention by how exact it is, its destination before its source.
func Precedence(source, destination string) int {
	precedence := 9
	if destination == Wildcard {
		precedence = 6
	}
	if source == Wildcard {
		precedence--
	}
	return precedence
}

// Of returns the intentions of a service-intentions entry.
func Of(entry *api.ServiceIntentionsConfigEntry) []*api.Intention {
	intentions := make([]*api.Intention, len(entry.Sources))
	for i, source := range entry.Sources {
		intentions[i] = &api.Intention{
			ID: source.LegacyID, Description: source.Description, Meta: source.LegacyMeta,
			SourceNS: api.IntentionDefaultNamespace, SourceName: source.Name, SourcePeer: source.Peer, SourceType: api.IntentionSourceConsul,
			DestinationNS: api.IntentionDefaultNamespace, DestinationName: entry.Name,
			Action: source.Action, Permissions: source.Permissions, Precedence: Precedence(source.Name, entry.Name),
			CreateIndex: entry.CreateIndex, ModifyIndex: entry.ModifyIndex,
		}
		if entry.JWT != nil && source.Action == api.IntentionActionAllow { // it allows only the requests that have one
			intentions[i].Action, intentions[i].Permissions = "", []*api.IntentionPermission{
				{Action: source.Action, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/"}, JWT: entry.JWT},
			}
		}
		if source.LegacyID == "" {
			intentions[i].Meta = entry.Meta
		}
		if source.LegacyCreateTime != nil && source.LegacyUpdateTime != nil {
			intentions[i].CreatedAt, intentions[i].UpdatedAt = *source.LegacyCreateTime, *source.LegacyUpdateTime
		}
	}
	return intentions
}

// Sort puts intentions in the order in which they are tried.
func Sort(intentions []*api.Intention) {
	slices.SortFunc(intentions, func(a, b *api.Intention) int {
		return cmp.Or(cmp.Compare(b.Precedence, a.Precedence), cmp.Compare(a.SourcePeer, b.SourcePeer),
			cmp.Compare(a.SourceName, b.SourceName), cmp.Compare(a.DestinationName, b.DestinationName))
	})
}

// From reports whether an intention is about connections from a service of this cluster.
func From(i *api.Intention, source string) bool {
	return i.SourcePeer == "" && (i.SourceName == source || i.SourceName == Wildcard)
}

// To reports whether an intention is about connections to a service.
func To(i *api.Intention, destination string) bool {
	return i.DestinationName == destination || i.DestinationName == Wildcard
}

// A Decision says whether a connection may be made, and why.
type Decision struct {
	Authorized bool
	Reason     string
}

// Decide applies the most exact of the intentions that match, which may come in any order.
// One with HTTP permissions denies, since a connection shows no request to judge.
func Decide(intentions []*api.Intention, source, destination string, defaultAllow bool) Decision {
	var best *api.Intention
	for _, i := range intentions {
		if From(i, source) && To(i, destination) && (best == nil || i.Precedence > best.Precedence) {
			best = i
		}
	}
	if best == nil {
		return Decision{defaultAllow, "Default behavior configured by ACLs"}
	}
	which := fmt.Sprintf("default/%s => default/%s (Precedence: %d", best.SourceName, best.DestinationName, best.Precedence)
	if len(best.Permissions) > 0 {
		return Decision{false, fmt.Sprintf("Matched L7 intention: %s, Permissions: %d)", which, len(best.Permissions))}
	}
	return Decision{best.Action == api.IntentionActionAllow, fmt.Sprintf("Matched L4 intention: %s, Action: %s)", which, strings.ToUpper(string(best.Action)))}
}

// ParseName reads a service's name, which may follow the default partition and namespace.
func ParseName(text string) (string, error) {
	parts := strings.Split(text, "/")
	name := parts[len(parts)-1]
	if name == "" || len(parts) > 3 || slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool { return part != "default" }) {
		return "", model.Invalidf("%q is not a service's name, or * for all, in the default namespace", text)
	}
	return name, nil
}
