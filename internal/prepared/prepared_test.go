package prepared

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func template(name, service string) *model.PreparedQuery {
	return &model.PreparedQuery{
		Name: name, Template: model.QueryTemplate{Type: prefixTemplate, Regexp: `-(\d+)$`}, Service: model.ServiceQuery{Service: service},
	}
}

func TestTheLongestNameWinsAndIsOnlyText(t *testing.T) {
	db := store.New()
	static := &model.PreparedQuery{Name: "geo-db", Service: model.ServiceQuery{Service: "${name.full}"}}
	for i, q := range []*model.PreparedQuery{template("", "any ${name.full}"), template("geo-", "geo ${ name.suffix } ${match(1)}${match(2)}"), static} {
		q.ID = model.NewID()
		require.NoError(t, Validate(q))
		require.NoError(t, db.Apply(store.Logged{Entry: store.NewEntry(&store.PutQuery{Query: *q}), Index: uint64(i + 1)})[0])
	}
	for name, want := range map[string]string{
		"GEO-DB": "${name.full}", static.ID.String(): "${name.full}", "geo-db-12": "geo db-12 12", "ge": "any ge", "${name.full}": "any ${name.full}",
	} {
		q, err := Resolve(db.Snapshot(), name)
		require.NoError(t, err)
		require.Equal(t, want, q.Service.Service, name)
	}
	_, err := Resolve(db.Snapshot(), strings.Repeat("x", maxName+1))
	require.ErrorIs(t, err, ErrNotFound)
}

func TestATemplateIsRefusedForWhatItCannotFill(t *testing.T) {
	for _, text := range []string{"${name.full", "${}", "${match(-1)}", "${match(1}", "${match(x)}", "${name.full}${other}"} {
		require.ErrorContains(t, Validate(template("t", text)), "Bad format", text)
	}
}

func TestFallbacksAreTheNearestAndThenTheNamedOnce(t *testing.T) {
	failover := &model.QueryFailover{NearestN: 1, Datacenters: []string{"Far", "unknown", "near", "far"}}
	require.Equal(t, []string{"near", "far"}, Fallbacks(failover, []string{"near", "middle", "far"}))
}
