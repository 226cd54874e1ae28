package search

import (
	"iter"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func seesVolume(q Query, v *model.HostVolume) bool {
	return (q.Namespace == everyNamespace || q.Namespace == v.Namespace) && q.Grant.In(v.Namespace, acl.HostVolumeRead)
}

func volumeIDs(q Query) iter.Seq[string] {
	return pick(store.HostVolumes.All(q.State), func(v *model.HostVolume) (string, bool) {
		id := v.ID.String()
		return id, strings.HasPrefix(id, strings.ToLower(q.Text)) && seesVolume(q, v)
	})
}

func volumeNames(v *model.HostVolume) []name {
	return []name{named("host_volumes", v.Name, v.Namespace, v.ID.String())}
}
