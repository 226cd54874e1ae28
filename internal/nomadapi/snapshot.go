package nomadapi

import (
	"encoding/base64"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) snapshotRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/operator/snapshot", Allow: scope(acl.OperatorScope, acl.SnapshotSave), Do: route.Do(a.saveSnapshot)},
		{Put: "/v1/operator/snapshot", Allow: management, Do: route.Do(a.restoreSnapshot)},
		{Get: "/v1/operator/snapshot/status", Allow: scope(acl.OperatorScope, acl.Read), Do: route.Read(readBackupStatus)},
	}
}

func readBackupStatus(_ *route.Request, s *store.Snapshot) (*model.BackupStatus, error) {
	if status := store.BackupStatus.Get(s); status != nil {
		return status, nil
	}
	return nil, model.NotFoundf("no snapshot has been scheduled; the servers' configuration needs a snapshot block")
}

func (a *API) saveSnapshot(r *route.Request) (route.Stream, error) {
	archive, err := a.Cluster.Archive()
	if err != nil {
		return route.Stream{}, err
	}
	r.SetHeader("Digest", "sha-256="+base64.StdEncoding.EncodeToString(archive.SHA256))
	return r.Download(archive), nil
}

func (a *API) restoreSnapshot(r *route.Request) (route.Empty, error) {
	return r.Restore(a.Cluster.Restore)
}
