package store

import (
	"cmp"
	"iter"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// CatalogMarks has a row for each topic of the catalog, which changes when anything in
// the topic does. A query waits on that one row, however many it joins, and reports its
// index, which neither falls with a deletion nor rises with a change elsewhere.
// They are derived, so a Consul snapshot leaves them out.
var CatalogMarks = define("catalog-marks", func(m *model.CatalogMark) model.CatalogTopic { return m.Topic }, model.CatalogTopic.Compare)

var emptyMarks = table.Where(CatalogMarks, func(m *model.CatalogMark) (uint64, bool) { return m.ModifyIndex, m.Empty }, cmp.Compare)

// maxEmptyMarks is how many marks of deleted nodes and services are kept. Dropping
// the older half makes the watchers of absent names return once, with no change.
const maxEmptyMarks = 8192

// markCatalog moves the marks of what a command wrote. It is the last derivation.
func markCatalog(tx *Tx) {
	for _, change := range CatalogNodes.Written(tx) {
		markNode(tx, change.Row().Name, false)
	}
	for _, change := range CatalogServices.Written(tx) {
		for service := range sides(change) {
			markService(tx, service, false)
			if !service.Job.Hidden() {
				mark(tx, model.ByNode, service.Node, false)
			}
		}
	}
	for _, change := range CatalogChecks.Written(tx) {
		for check := range sides(change) {
			markCheck(tx, check)
		}
	}
	if emptyMarks.Len(tx) > maxEmptyMarks {
		for emptyMarks.Len(tx) > maxEmptyMarks/2 {
			var oldest *model.CatalogMark
			for oldest = range emptyMarks.All(tx) {
				break
			}
			CatalogMarks.Delete(tx, oldest.Topic)
		}
	}
}

func markCheck(tx *Tx, check *model.CatalogCheck) {
	if !check.Job.Hidden() {
		mark(tx, model.ByStatus, string(check.Status), true)
		mark(tx, model.ByNode, check.Node, true)
	}
	if check.ServiceID == "" {
		markNode(tx, check.Node, true)
	} else if service := CatalogServices.Get(tx, model.On(check.Node, check.ServiceID)); service != nil {
		markService(tx, service, true)
	}
}

func markNode(tx *Tx, name string, onlyHealth bool) {
	mark(tx, model.ByNode, name, onlyHealth)
	for service := range ServicesOn(tx, name) {
		markService(tx, service, onlyHealth)
	}
}

func markService(tx *Tx, service *model.CatalogService, onlyHealth bool) {
	scope := model.ByService
	if service.Job.Hidden() {
		scope = model.ByNomadService
	}
	mark(tx, scope, service.Name, onlyHealth)
	if name := service.ConnectName(); name != "" {
		mark(tx, model.ByConnect, name, onlyHealth)
	}
}

func mark(tx *Tx, scope model.CatalogScope, name string, onlyHealth bool) {
	put := func(topic model.CatalogTopic) {
		if old := CatalogMarks.Get(tx, topic); old == nil || old.ModifyIndex != tx.Index {
			CatalogMarks.Put(tx, &model.CatalogMark{Topic: topic, Empty: isEmpty(tx, topic)})
		}
	}
	put(model.CatalogTopic{Scope: scope, Name: model.Fold(name), Health: true})
	if !onlyHealth {
		put(model.CatalogTopic{Scope: scope, Name: model.Fold(name)})
	}
}

func isEmpty(r table.Reader, topic model.CatalogTopic) bool {
	switch topic.Scope {
	case model.ByNode:
		return CatalogNodes.Get(r, topic.Name) == nil
	case model.ByStatus:
		return false // there are only three
	}
	return CatalogServicesBy(topic.Scope).First(r, topic.Name) == nil
}

// CatalogServicesBy returns the index of one of the scopes that select instances.
func CatalogServicesBy(scope model.CatalogScope) *table.Index[string, *model.CatalogService] {
	switch scope {
	case model.ByNomadService:
		return NomadServicesByName
	case model.ByConnect:
		return CatalogServicesByConnect
	}
	return CatalogServicesByName
}

// sides yields the row before a change and the row after it, where there is one.
func sides[R table.Row](change table.Change[R]) iter.Seq[R] {
	return func(yield func(R) bool) {
		for _, row := range [...]R{change.Old, change.New} {
			if table.Exists(row) && !yield(row) {
				return
			}
		}
	}
}
