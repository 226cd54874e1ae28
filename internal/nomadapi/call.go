package nomadapi

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// What the leader asks of a node on its own behalf.
const (
	putVolumeCall    = "/v1/call/volume/put"
	deleteVolumeCall = "/v1/call/volume/delete"
	bequestCall      = "/v1/call/bequest"
)

// CallRoutes are served only on the connections that a node opens for the leader. They are
// in no server's table, so no user's request is forwarded to them, and they ask for no token.
func (a *API) CallRoutes() []route.Route {
	return []route.Route{
		{Put: putVolumeCall, At: route.Local, Allow: route.Public, Do: route.With(a.putVolumeHere)},
		{Put: deleteVolumeCall, At: route.Local, Allow: route.Public, Do: route.With(a.deleteVolumeHere)},
		{Put: bequestCall, At: route.Local, Allow: route.Public, Do: route.With(a.sendBequest)},
	}
}

type madeVolume struct {
	HostPath      string
	CapacityBytes int64
	Warnings      []string
}

func (a *API) putVolumeHere(r *route.Request, volume *model.HostVolume) (madeVolume, error) {
	made, warnings, err := a.Node.Volumes().Put(r.Context(), *volume)
	if err != nil {
		return madeVolume{}, model.Conflictf("%w", err)
	}
	return madeVolume{made.HostPath, made.CapacityBytes, warnings}, nil
}

type doomedVolume struct {
	Volume model.HostVolume
	Force  bool
}

func (a *API) deleteVolumeHere(r *route.Request, body *doomedVolume) (struct{}, error) {
	if err := a.Node.Volumes().Delete(r.Context(), &body.Volume, body.Force); err != nil {
		return struct{}{}, model.Conflictf("%w", err)
	}
	return struct{}{}, nil
}

type bequest struct{ Alloc model.ID }

func (a *API) sendBequest(_ *route.Request, body *bequest) (route.Stream, error) {
	pack, err := a.Node.Bequest(body.Alloc)
	return route.Stream{ContentType: tarType, Write: func(w *route.Body) error { return pack(w) }}, err
}
