package intention

import (
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
)

func TestTheMostExactDecides(t *testing.T) {
	to := func(destination string, sources ...*api.SourceIntention) []*api.Intention {
		return Of(&api.ServiceIntentionsConfigEntry{Name: destination, Sources: sources})
	}
	all := slices.Concat(
		to("*", &api.SourceIntention{Name: "*", Action: "deny"}, &api.SourceIntention{Name: "admin", Action: "allow"}),
		to("db", &api.SourceIntention{Name: "*", Action: "deny"}, &api.SourceIntention{Name: "web", Action: "allow"},
			&api.SourceIntention{Name: "far", Peer: "other", Action: "allow"}),
		to("web", &api.SourceIntention{Name: "admin", Permissions: []*api.IntentionPermission{{Action: "allow"}}}))
	for ends, want := range map[[2]string]bool{
		{"web", "db"}: true, {"admin", "db"}: false, {"admin", "cache"}: true, {"web", "cache"}: false, {"far", "db"}: false, {"admin", "web"}: false,
	} {
		assert.Equal(t, want, Decide(all, ends[0], ends[1], !want).Authorized, ends)
	}
	needsJWT := Of(&api.ServiceIntentionsConfigEntry{Name: "b", JWT: new(api.IntentionJWTRequirement), Sources: []*api.SourceIntention{{Name: "a", Action: "allow"}}})
	assert.False(t, Decide(needsJWT, "a", "b", true).Authorized)
	assert.True(t, Decide(nil, "a", "b", true).Authorized)
	assert.False(t, Decide(nil, "a", "b", false).Authorized)
}
