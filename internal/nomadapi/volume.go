package nomadapi

import (
	"cmp"
	"maps"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var volumeRoutes = []route.Route{
	{Get: "/v1/volumes", Allow: listsVolumes, Do: listVolumes},
	{Get: "/v1/volume/host/{volume}", Allow: onRow(volumeNamespace, acl.HostVolumeRead), Do: route.Read(readVolume)},
	{Put: "/v1/volume/host/create", Allow: anywhere(acl.HostVolumeCreate), Do: route.With(createVolume)},
	{Put: "/v1/volume/host/register", Allow: anywhere(acl.HostVolumeRegister), Do: route.With(registerVolume)},
	{Delete: "/v1/volume/host/{volume}", Allow: onRow(volumeNamespace, acl.HostVolumeDelete), Do: route.Do(deleteVolume)},
	{Get: "/v1/volumes/claims", Allow: listing(acl.HostVolumeRead), Do: claimList.Serve},
	{Delete: "/v1/volumes/claim/{claim}", Allow: onRow(claimNamespace, acl.HostVolumeDelete), Do: route.Do(deleteClaim)},
}

var (
	volumeNamespace = ownerOf(store.HostVolumes, "volume", func(v *model.HostVolume) string { return v.Namespace })
	claimNamespace  = ownerOf(store.VolumeClaims, "claim", func(c *model.VolumeClaim) string { return c.Namespace })
)

func listsVolumes(r *route.Request) error {
	if r.Query.Get("type") == "host" {
		return spanning(acl.HostVolumeRead)(r)
	}
	return listing(csiListing)(r)
}

func listVolumes(r *route.Request) (any, error) {
	switch kind := r.Query.Get("type"); kind {
	case "host":
		return volumeList.Serve(r)
	case "", "csi":
		return noCSI(r)
	default:
		return nil, model.Invalidf("type must be host or csi, not %q", kind)
	}
}

type volumeStub struct {
	ID, NodeID                          model.ID
	Namespace, Name, PluginID, NodePool string
	CapacityBytes                       int64
	State                               model.VolumeState
	CreateTime, ModifyTime              int64
	model.Stamp
}

// matching returns the test of a value against a parameter, which any passes if that is absent.
func matching(r *route.Request, parameter string) func(string) bool {
	wanted := r.Query.Get(parameter)
	return func(value string) bool { return wanted == "" || wanted == value }
}

var volumeList = route.List[*model.HostVolume, volumeStub]{
	From: func(r *route.Request, s *store.Snapshot) (route.Rows[*model.HostVolume], error) {
		all := &route.Request{Query: maps.Clone(r.Query)}
		all.Query.Del("prefix") // it may be a name's too
		return route.ByID(store.HostVolumes, func(v *model.HostVolume) model.ID { return v.ID })(all, s)
	},
	Keep: func(r *route.Request) func(*model.HostVolume) bool {
		seen, node, inPool := visible(r, acl.HostVolumeRead), r.Query.Get("node_id"), matching(r, "node_pool")
		prefix := r.Query.Get("prefix")
		return func(v *model.HostVolume) bool {
			return seen(v.Namespace) && (v.ID.HasPrefix(prefix) || strings.HasPrefix(v.Name, prefix)) && strings.HasPrefix(v.NodeID.String(), node) && inPool(v.NodePool)
		}
	},
	View: func(*route.Request, *store.Snapshot) (func(*model.HostVolume) volumeStub, error) {
		return func(v *model.HostVolume) volumeStub {
			return volumeStub{v.ID, v.NodeID, v.Namespace, v.Name, v.PluginID, v.NodePool, v.CapacityBytes, v.State, v.CreateTime, v.ModifyTime, v.Stamp}
		}, nil
	},
	Subject: route.Whole(func(_ *store.Snapshot, v *model.HostVolume) any { return v }),
}

type volumeView struct {
	*model.HostVolume
	Allocations []allocStub `json:",omitempty"`
}

func readVolume(r *route.Request, s *store.Snapshot) (view volumeView, err error) {
	if view.HostVolume, err = find(r, s, store.HostVolumes, "volume"); err == nil && grant(r).In(view.Namespace, acl.ReadJob) {
		for _, alloc := range store.VolumeUsers(s, view.HostVolume) {
			view.Allocations = append(view.Allocations, newAllocStub(s, alloc, false, true))
		}
	}
	return view, err
}

var claimList = route.List[*model.VolumeClaim, *model.VolumeClaim]{
	From: route.ByID(store.VolumeClaims, func(c *model.VolumeClaim) model.ID { return c.ID }),
	Keep: func(r *route.Request) func(*model.VolumeClaim) bool {
		seen, job, group, name := visible(r, acl.HostVolumeRead), matching(r, "job_id"), matching(r, "task_group"), matching(r, "volume_name")
		return func(c *model.VolumeClaim) bool {
			return seen(c.Namespace) && job(c.JobID) && group(c.TaskGroupName) && name(c.VolumeName)
		}
	},
	View: route.AsIs[*model.VolumeClaim],
}

func deleteClaim(r *route.Request) (reply struct{ Index uint64 }, err error) {
	id, err := r.ID("claim")
	if err == nil {
		reply.Index, err = r.Write(&store.DeleteVolumeClaim{ID: id})
	}
	return reply, err
}

// checkVolumes refuses a job that asks for a host volume which the caller may not mount so.
func checkVolumes(g *acl.Grant, job *model.JobSpec) error {
	for _, group := range job.TaskGroups {
		for label, block := range group.Volumes {
			needed := acl.MountReadWrite
			if model.RequestVolume(job.Namespace, label, block, 0).ReadOnly {
				needed |= acl.MountReadOnly
			}
			if !g.HostVolume(block.Source, needed) {
				return model.Forbiddenf("Permission denied: the token may not mount the host volume %q so", block.Source)
			}
		}
	}
	return nil
}

// checkVolumesOf is checkVolumes for a stored version that the caller would have run again.
func checkVolumesOf(r *route.Request, job model.JobKey, version uint64) (err error) {
	for stored := range store.Versions(r.State(), job) {
		if stored.Version == version {
			err = cmp.Or(err, checkVolumes(grant(r), &stored.JobSpec))
		}
	}
	return err
}
