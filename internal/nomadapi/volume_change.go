package nomadapi

import (
	"cmp"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

type volumeRequest struct{ Volume *model.HostVolume }

type volumeReply struct {
	Volume   *model.HostVolume
	Warnings string
	Index    uint64
}

// asked returns the volume with its defaults, to a caller with the capability in its namespace.
func (body *volumeRequest) asked(r *route.Request, capability acl.Capability) (*model.HostVolume, error) {
	volume := body.Volume
	if volume == nil {
		return nil, model.Invalidf("missing volume definition")
	}
	volume.Namespace = cmp.Or(volume.Namespace, r.Namespace())
	if len(volume.RequestedCapabilities) == 0 {
		volume.RequestedCapabilities = []model.VolumeCapability{{AttachmentMode: model.FileSystem, AccessMode: model.NodeWriter}}
	}
	for i := range volume.Constraints {
		volume.Constraints[i].Operand = cmp.Or(volume.Constraints[i].Operand, "=")
	}
	return volume, require(grant(r).In(volume.Namespace, capability))
}

func createVolume(r *route.Request, body *volumeRequest) (volumeReply, error) {
	volume, err := body.asked(r, acl.HostVolumeCreate)
	if err != nil {
		return volumeReply{}, err
	}
	var path string
	var capacity int64
	if old := store.HostVolumes.Get(r.State(), volume.ID); old != nil {
		volume.PluginID, path, capacity = cmp.Or(volume.PluginID, old.PluginID), old.HostPath, old.CapacityBytes
	}
	var warnings []string
	if volume.HostPath != "" && volume.HostPath != path || volume.CapacityBytes != 0 && volume.CapacityBytes != capacity {
		warnings = append(warnings, "host_path and capacity are ignored: the plugin sets them, and only a volume that is registered takes them")
	}
	volume.PluginID, volume.HostPath, volume.CapacityBytes = cmp.Or(volume.PluginID, model.MkdirPlugin), path, capacity
	return putVolume(r, volume, warnings)
}

func registerVolume(r *route.Request, body *volumeRequest) (volumeReply, error) {
	volume, err := body.asked(r, acl.HostVolumeRegister)
	if err != nil {
		return volumeReply{}, err
	}
	if volume.ID.IsZero() && volume.NodeID.IsZero() {
		return volumeReply{}, model.Invalidf("cannot register volume: node ID is required")
	}
	var warnings []string
	if volume.PluginID != "" {
		volume.PluginID, warnings = "", []string{"plugin_id is ignored: no plugin makes or deletes a volume that is registered"}
	}
	return putVolume(r, volume, warnings)
}

// putVolume has a volume's node make or change it, and records the outcome. It goes on if the caller hangs up.
func putVolume(r *route.Request, volume *model.HostVolume, warnings []string) (reply volumeReply, err error) {
	r.Outlive()
	fresh := volume.ID.IsZero()
	if fresh {
		add := store.AddHostVolume{Volume: *volume}
		if _, err := r.Write(&add); err != nil {
			return reply, err
		}
		volume.ID = add.Added.ID
		volume.NodePool = add.Added.NodePool
	}
	if old := store.HostVolumes.Get(r.State(), volume.ID); old != nil {
		volume.Name, volume.NodeID = cmp.Or(volume.Name, old.Name), cmp.Or(volume.NodeID, old.NodeID)
		if volume.NodePool == "" || volume.NodePool == model.AllPool {
			volume.NodePool = old.NodePool
		}
	}
	update := store.UpdateHostVolume{Volume: *volume}
	if err := update.Check(r.State()); err != nil {
		return reply, err
	}
	var made madeVolume
	switch err := callVolume(r, volume.NodeID, putVolumeCall, volume, &made); {
	case err == nil:
	case fresh && errors.Is(err, route.ErrNoAnswer):
		return reply, model.Unavailablef("volume %s may or may not have been made; submit it again with that ID, or delete it: %w", volume.ID, err)
	case fresh:
		_, errForget := r.Write(&store.DeleteHostVolume{ID: volume.ID})
		return reply, errors.Join(err, errForget)
	default:
		return reply, err
	}
	update.Volume.HostPath, update.Volume.CapacityBytes = made.HostPath, made.CapacityBytes
	if reply.Index, err = r.Write(&update); err != nil {
		return reply, err
	}
	reply.Volume, reply.Warnings = store.HostVolumes.Get(r.State(), volume.ID), bullets(append(warnings, made.Warnings...))
	return reply, nil
}

func deleteVolume(r *route.Request) (reply struct{ Index uint64 }, _ error) {
	r.Outlive()
	volume, errFind := find(r, r.State(), store.HostVolumes, "volume")
	force, errForce := r.Bool("force", false)
	if err := cmp.Or(errFind, errForce); err != nil {
		return reply, err
	}
	if _, err := r.Write(&store.WithdrawHostVolume{ID: volume.ID}); err != nil {
		return reply, err
	}
	err := callVolume(r, volume.NodeID, deleteVolumeCall, doomedVolume{*volume, force}, new(struct{}))
	if err != nil && !force {
		_, errUndo := r.Write(&store.WithdrawHostVolume{ID: volume.ID, Undo: true})
		return reply, errors.Join(model.Conflictf("%w; with force the volume is forgotten all the same, and its data may be left", err), errUndo)
	}
	reply.Index, err = r.Write(&store.DeleteHostVolume{ID: volume.ID})
	return reply, err
}

func callVolume[Body, Reply any](r *route.Request, node model.ID, call string, body Body, reply *Reply) error {
	answer, err := r.CallNode(node, call, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := json.UnmarshalRead(answer, reply, model.JSON); err != nil {
		return model.Unavailablef("%w: %w", route.ErrNoAnswer, err)
	}
	return nil
}
