package events

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func collectACLs(batches *[]Batch, commit *table.Commit) {
	collect(batches, store.ACLPolicies.Changes(commit), aclEvent)
	collect(batches, store.ACLRoles.Changes(commit), aclEvent)
	collect(batches, store.ACLTokens.Changes(commit), aclEvent)
	collect(batches, store.AuthMethods.Changes(commit), aclEvent)
	collect(batches, store.BindingRules.Changes(commit), aclEvent)
}

func aclEvent[R table.Row](old, row R) Event {
	if !table.Exists(row) {
		return Event{aclSubject(old).Topic + "Deleted", old}
	}
	return Event{aclSubject(row).Topic + "Upserted", row}
}

func aclSubject(row Row) Subject {
	switch row := row.(type) {
	case *model.ACLPolicy:
		return Subject{Topic: "ACLPolicy", Key: row.Name}
	case *model.ACLRole:
		return Subject{Topic: "ACLRole", Key: row.ID.String(), FilterKeys: []string{row.Name}}
	case *model.ACLToken:
		return Subject{Topic: "ACLToken", Key: row.AccessorID.String()}
	case *model.AuthMethod:
		return Subject{Topic: "ACLAuthMethod", Key: row.Name}
	case *model.BindingRule:
		return Subject{Topic: "ACLBindingRule", Key: row.ID.String(), FilterKeys: []string{row.AuthMethod}}
	}
	panic("events: a row has no topic")
}
