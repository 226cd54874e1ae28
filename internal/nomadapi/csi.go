package nomadapi

import (
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// csiRoutes answer as a cluster does that has no CSI plugin, since muster can run none. Tools that list all storage go on working.
var csiRoutes = []route.Route{
	{Get: "/v1/plugins", Allow: scope(acl.PluginScope, acl.List), Do: noCSI},
	{Get: "/v1/plugin/csi/{plugin}", Allow: scope(acl.PluginScope, acl.Read), Do: refuse(model.NotFoundf("plugin not found"))},
	{Get: "/v1/volume/csi/{volume}", Allow: inNamespace(acl.CSIReadVolume, acl.ReadJob), Do: refuse(store.ErrNoVolume)},
	{Put: "/v1/volume/csi/{volume}", Allow: filtered, Do: route.With(refuseCSIVolume)},
	{Put: "/v1/volume/csi/{volume}/create", Allow: filtered, Do: route.With(refuseCSIVolume)},
	{Delete: "/v1/volume/csi/{volume}", Allow: filtered, Do: missCSIVolume},
	{Delete: "/v1/volume/csi/{volume}/delete", Allow: filtered, Do: missCSIVolume},
	{Delete: "/v1/volume/csi/{volume}/detach", Allow: filtered, Do: refuse(model.NotFoundf("no such volume"))},
	{Get: "/v1/volumes/external", Allow: filtered, Do: refuse(errNoCSI)},
	{Get: "/v1/volumes/snapshot", Put: "/v1/volumes/snapshot", Delete: "/v1/volumes/snapshot", Allow: filtered, Do: refuse(errNoCSI)},
}

const csiListing = acl.CSIListVolume | acl.CSIReadVolume | acl.ListJobs

const noCSIHint = "muster does not support CSI; use a host volume"

var errNoCSI = model.Invalidf("no such plugin: %s", noCSIHint)

func refuseCSIVolume(_ *route.Request, body *struct{ Volumes []struct{ PluginID string } }) (route.Empty, error) {
	if len(body.Volumes) == 0 {
		return route.Empty{}, errNoCSI
	}
	return route.Empty{}, model.Invalidf("no CSI plugin named: %s could be found: %s", body.Volumes[0].PluginID, noCSIHint)
}

func missCSIVolume(r *route.Request) (any, error) {
	return nil, model.NotFoundf("volume not found: %s", r.PathValue("volume"))
}

// noCSI is an empty list, for which a blocking query waits out its time.
var noCSI = route.Read(func(*route.Request, *store.Snapshot) ([]struct{}, error) { return []struct{}{}, nil })
