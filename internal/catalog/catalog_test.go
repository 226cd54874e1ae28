package catalog_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

type query func(*store.Snapshot) any

var queries = map[string]query{
	"health of web":    func(s *store.Snapshot) any { return catalog.Health(s, model.ByService, "WEB") },
	"instances of web": func(s *store.Snapshot) any { return catalog.Instances(s, model.ByService, "web") },
	"mesh of web":      func(s *store.Snapshot) any { return catalog.Health(s, model.ByConnect, "web") },
	"critical checks":  func(s *store.Snapshot) any { return catalog.ChecksIn(s, model.Critical) },
	"node a": func(s *store.Snapshot) any {
		node, services := catalog.Node(s, "a")
		return []any{node, services}
	},
}

func ask(t *testing.T, db *store.Store, q query) (answer any, index uint64) {
	index, err := db.Query(t.Context(), 0, func(s *store.Snapshot) error { answer = q(s); return nil })
	require.NoError(t, err)
	return answer, index
}

func anyCommand(t *rapid.T) store.Command {
	pick := func(of ...string) string { return rapid.SampledFrom(of).Draw(t, "choice") }
	change := &store.ChangeCatalog{Node: &model.CatalogNode{Name: pick("a", "A", "b"), Address: pick("192.0.2.1", "192.0.2.2")}, KeepNode: pick("keep", "keep", "") != ""}
	switch pick("service", "service", "check", "check", "drop service", "drop check", "drop node") {
	case "service":
		change.Services = []model.CatalogService{{ID: pick("1", "2"), Name: pick("web", "Web", "db"), Tags: []string{pick("x", "y")}, Native: pick("", "native") != ""}}
	case "check":
		change.Checks = []model.CatalogCheck{{ID: pick("1", "2"), ServiceID: pick("", "1", "2"), Status: model.CheckStatus(pick("passing", "critical"))}}
	case "drop service":
		change.DropServices = []string{pick("1", "2")}
	case "drop check":
		change.DropChecks = []string{pick("1", "2")}
	default:
		return &store.DeregisterNode{Name: change.Node.Name}
	}
	return change
}

func TestIndexRisesExactlyWhenTheAnswerChanges(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		db, answers, indexes := store.New(), map[string]any{}, map[string]uint64{}
		for name, q := range queries {
			answers[name], indexes[name] = ask(t, db, q)
		}
		for step := range uint64(40) {
			db.Apply(store.Logged{Entry: store.NewEntry(anyCommand(rt)), Index: step + 1})
			for name, q := range queries {
				answer, index := ask(t, db, q)
				if !reflect.DeepEqual(answer, answers[name]) {
					answers[name], indexes[name] = answer, step+1
				}
				require.Equal(rt, indexes[name], index, name)
			}
		}
	})
}

func TestMarksOfDeletedNamesAreBounded(t *testing.T) {
	db, index := store.New(), uint64(0)
	apply := func(command store.Command) {
		index++
		require.NoError(t, db.Apply(store.Logged{Entry: store.NewEntry(command), Index: index})[0])
	}
	comeAndGo := func(names ...string) {
		change := &store.ChangeCatalog{Node: &model.CatalogNode{Name: "a", Address: "192.0.2.1"}}
		for _, name := range names {
			change.Services = append(change.Services, model.CatalogService{Name: name})
		}
		apply(change)
		apply(&store.DeregisterNode{Name: "a"})
	}
	comeAndGo("web")
	_, gone := ask(t, db, queries["health of web"])
	var names []string
	for i := range 5000 {
		names = append(names, fmt.Sprint("once", i))
	}
	comeAndGo(names...)
	require.Less(t, store.CatalogMarks.Len(db.Snapshot()), len(names))
	_, forgotten := ask(t, db, queries["health of web"])
	require.GreaterOrEqual(t, forgotten, gone)
}
