package nomadapi

import (
	"cmp"
	"io"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// inheritanceRoutes move an ephemeral disk from node to node. Each is for the node of the allocation that it names.
var inheritanceRoutes = []route.Route{
	{Get: "/v1/internal/alloc/{alloc}/predecessor", Allow: anyNode, Do: route.Read(readPredecessor)},
	{Get: "/v1/internal/alloc/{alloc}/inheritance", Allow: anyNode, Do: route.Do(relayInheritance)},
	{Get: "/v1/internal/alloc/{alloc}/bequeathed", Allow: anyNode, Do: route.Read(readBequeathed)},
}

const tarType = "application/x-tar"

func readPredecessor(r *route.Request, s *store.Snapshot) (model.Predecessor, error) {
	heir, err := find(r, s, store.Allocs, "alloc")
	if err != nil || heir.NodeID != grant(r).Node || !heir.TaskGroup().EphemeralDisk.Migrate {
		return model.Predecessor{}, cmp.Or(err, errDenied)
	}
	if !heir.Live() { // it is about to hear so
		return model.Predecessor{ID: heir.Previous}, nil
	}
	return store.PredecessorOf(s, heir), nil
}

func relayInheritance(r *route.Request) (route.Stream, error) {
	from, err := readPredecessor(r, r.State())
	switch {
	case err != nil:
		return route.Stream{}, err
	case from.ID.IsZero() || from.Lost != "":
		return route.Stream{}, model.NotFoundf("%s", cmp.Or(from.Lost, "it never ran"))
	case !from.Stopped:
		return route.Stream{}, model.Unavailablef("it has not stopped")
	}
	return route.Stream{ContentType: tarType, Write: func(w *route.Body) error {
		archive, err := r.CallNode(from.NodeID, bequestCall, bequest{from.ID})
		if err != nil {
			return err
		}
		defer archive.Close()
		_, err = io.Copy(w, archive)
		return err
	}}, nil
}

func readBequeathed(r *route.Request, s *store.Snapshot) (bool, error) {
	id, err := r.ID("alloc")
	alloc := store.Allocs.Get(s, id)
	if err != nil || alloc == nil {
		return false, err
	}
	return store.Bequeathed(s, alloc), require(alloc.NodeID == grant(r).Node)
}
