package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The dynamic host volumes, by ID, node and namespace.
var (
	HostVolumes            = define("host-volumes", func(v *model.HostVolume) model.ID { return v.ID }, model.ID.Compare)
	HostVolumesByNode      = table.By(HostVolumes, func(v *model.HostVolume) model.ID { return v.NodeID }, model.ID.Compare)
	HostVolumesByNamespace = table.By(HostVolumes, func(v *model.HostVolume) string { return v.Namespace }, strings.Compare)
)

// The claims of sticky volumes, by ID and by job.
var (
	VolumeClaims      = define("volume-claims", func(c *model.VolumeClaim) model.ID { return c.ID }, model.ID.Compare)
	VolumeClaimsByJob = table.By(VolumeClaims, func(c *model.VolumeClaim) model.JobKey { return c.JobKey }, model.JobKey.Compare)
)

var _ = []*kind{
	command[*AddHostVolume]("volume.add", Operator),
	command[*UpdateHostVolume]("volume.update", Operator),
	command[*WithdrawHostVolume]("volume.withdraw", Operator),
	command[*DeleteHostVolume]("volume.delete", Operator),
	command[*DeleteVolumeClaim]("volume.claim.delete", Operator),
}

// ErrNoVolume refuses a request for a volume that does not exist.
var ErrNoVolume = model.NotFoundf("volume not found")

// VolumeUsers lists the allocations that have a volume and have not ended.
func VolumeUsers(r table.Reader, volume *model.HostVolume) []*model.Alloc {
	return slices.DeleteFunc(AllocsByNode.List(r, volume.NodeID), func(a *model.Alloc) bool {
		return a.Status.Terminal() || !slices.ContainsFunc(a.Volumes, func(use model.VolumeUse) bool { return use.ID == volume.ID })
	})
}

func checkUnused(r table.Reader, volume *model.HostVolume) error {
	if users := VolumeUsers(r, volume); len(users) > 0 {
		return model.Conflictf("volume %s in use by allocations, such as %s of job %q", volume.ID, users[0].ID.Short(), users[0].Job.ID)
	}
	return nil
}

// AddHostVolume chooses a node for a new volume, and keeps its name there. It comes
// before the plugin's work, so that nothing is made which the servers do not know of.
type AddHostVolume struct {
	Volume model.HostVolume

	Added *model.HostVolume `msg:"-"`
}

func (c *AddHostVolume) apply(tx *Tx) error {
	volume := c.Volume
	if err := volume.Validate(); err != nil {
		return err
	}
	if Namespaces.Get(tx, volume.Namespace) == nil {
		return model.Invalidf("volume %q is in nonexistent namespace %q", volume.Name, volume.Namespace)
	}
	node, err := placeVolume(tx, &volume)
	if err != nil {
		return err
	}
	volume.ID, volume.NodeID, volume.NodePool, volume.HostPath = tx.NewID(), node.ID, node.NodePool, ""
	volume.State, volume.CreateTime, volume.ModifyTime, volume.Stamp = model.VolumePending, int64(tx.Now), int64(tx.Now), model.Stamp{}
	HostVolumes.Put(tx, &volume)
	c.Added = &volume
	return nil
}

// UpdateHostVolume records a volume as its node has made or changed it.
type UpdateHostVolume struct{ Volume model.HostVolume }

// Check returns the refusal that the command would meet.
func (c *UpdateHostVolume) Check(r table.Reader) error {
	volume, old := &c.Volume, HostVolumes.Get(r, c.Volume.ID)
	switch {
	case old == nil || old.Namespace != volume.Namespace:
		return model.NotFoundf("cannot update volume %s: there is none in namespace %q", volume.ID, volume.Namespace)
	case old.Name != volume.Name:
		return model.Invalidf("cannot update volume %s: its name is %q, and cannot change", old.ID, old.Name)
	case old.NodeID != volume.NodeID || old.NodePool != volume.NodePool:
		return model.Invalidf("cannot update volume %s: it is on node %s in pool %q, and cannot move", old.ID, old.NodeID.Short(), old.NodePool)
	case old.PluginID == "" && volume.PluginID != "":
		return model.Invalidf("cannot update volume %s by creating it: it was registered", old.ID)
	case old.PluginID != volume.PluginID:
		return model.Invalidf("cannot update volume %s other than by creating it with the plugin %q, which made it", old.ID, old.PluginID)
	case old.PluginID != "" && volume.RequestedCapacityMaxBytes != old.RequestedCapacityMaxBytes &&
		volume.RequestedCapacityMaxBytes > 0 && volume.RequestedCapacityMaxBytes < old.CapacityBytes:
		return model.Invalidf("capacity_max (%d) cannot be less than the volume's capacity (%d)", volume.RequestedCapacityMaxBytes, old.CapacityBytes)
	case old.HostPath != "" && old.HostPath != volume.HostPath, !slices.Equal(old.RequestedCapabilities, volume.RequestedCapabilities):
		if err := checkUnused(r, old); err != nil {
			return model.Conflictf("cannot change a path or capabilities: %w", err)
		}
	}
	return volume.Validate()
}

func (c *UpdateHostVolume) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	editVolume(tx, HostVolumes.Get(tx, c.Volume.ID), func(volume *model.HostVolume) {
		old := *volume
		*volume = c.Volume
		volume.State, volume.Deleting, volume.CreateTime, volume.Stamp = old.State, old.Deleting, old.CreateTime, old.Stamp
	})
	return nil
}

// WithdrawHostVolume keeps new allocations off a volume that nothing uses, while its node deletes it.
type WithdrawHostVolume struct {
	ID   model.ID
	Undo bool // the node could not
}

func (c *WithdrawHostVolume) apply(tx *Tx) error {
	volume := HostVolumes.Get(tx, c.ID)
	if volume == nil {
		return ErrNoVolume
	}
	if err := checkUnused(tx, volume); err != nil && !c.Undo {
		return err
	}
	editVolume(tx, volume, func(volume *model.HostVolume) { volume.Deleting = !c.Undo })
	return nil
}

// DeleteHostVolume forgets a volume that nothing uses, and the claims on it.
type DeleteHostVolume struct{ ID model.ID }

func (c *DeleteHostVolume) apply(tx *Tx) error {
	volume := HostVolumes.Get(tx, c.ID)
	if volume == nil {
		return ErrNoVolume
	}
	if err := checkUnused(tx, volume); err != nil {
		return err
	}
	HostVolumes.Delete(tx, c.ID)
	evaluated := jobSet{}
	for _, claim := range slices.Collect(VolumeClaimsByJob.Range(tx, InNamespace(volume.Namespace))) {
		if claim.VolumeID == c.ID {
			dropClaim(tx, claim, evaluated)
		}
	}
	return nil
}

// DeleteVolumeClaim lets a group's next allocation of that index have another volume.
type DeleteVolumeClaim struct{ ID model.ID }

func (c *DeleteVolumeClaim) apply(tx *Tx) error {
	claim := VolumeClaims.Get(tx, c.ID)
	if claim == nil {
		return model.NotFoundf("claim not found")
	}
	dropClaim(tx, claim, jobSet{})
	return nil
}

func dropClaim(tx *Tx, claim *model.VolumeClaim, evaluated jobSet) {
	VolumeClaims.Delete(tx, claim.ID)
	if job := Jobs.Get(tx, claim.JobKey); job != nil && mayRun(job) { // it may be waiting for that volume
		evaluated.evaluate(tx, &model.Alloc{Job: job.JobVersion, NodeID: claim.NodeID}, model.NodeUpdated)
	}
}

// claimVolumes ties a new allocation's index to its sticky volumes. A system job's allocations never move as it is.
func claimVolumes(tx *Tx, alloc *model.Alloc) {
	for _, use := range alloc.Volumes {
		if !alloc.TaskGroup().Volumes[use.Request].Sticky || alloc.Job.Type.PerNode() {
			continue
		}
		claim := model.VolumeClaim{ID: tx.NewID(), JobKey: alloc.Job.Key(), TaskGroupName: alloc.Group, Index: alloc.Index, VolumeName: use.Name}
		for old := range VolumeClaimsByJob.Of(tx, claim.JobKey) {
			if old.TaskGroupName == claim.TaskGroupName && old.Index == claim.Index && old.VolumeName == claim.VolumeName {
				claim = *old
			}
		}
		claim.AllocID, claim.NodeID, claim.VolumeID = alloc.ID, alloc.NodeID, use.ID
		VolumeClaims.Put(tx, &claim)
	}
}

func editVolume(tx *Tx, old *model.HostVolume, edit func(*model.HostVolume)) {
	volume := new(*old)
	edit(volume)
	volume.ModifyTime = int64(tx.Now)
	HostVolumes.Put(tx, volume)
}

// followVolumes settles the volumes of each node that changed or whose volumes did, and drops the claims of purged jobs.
func followVolumes(tx *Tx) {
	var nodes []model.ID
	for _, change := range HostVolumes.Written(tx) {
		nodes = append(nodes, change.Row().NodeID)
	}
	if HostVolumes.Len(tx) > 0 {
		for _, change := range Nodes.Written(tx) {
			nodes = append(nodes, change.Row().ID)
		}
	}
	for _, id := range nodes {
		settleVolumes(tx, id)
	}
	for _, change := range Jobs.Written(tx) {
		if change.New == nil {
			for _, claim := range VolumeClaimsByJob.List(tx, change.Old.Key()) {
				VolumeClaims.Delete(tx, claim.ID)
			}
		}
	}
}

// settleVolumes gives a node's volumes their states, and the node the terms of those that can be used.
// So the scheduler reads nodes alone, and a plan that raced with a change of a volume is stale.
func settleVolumes(tx *Tx, id model.ID) {
	node, terms := Nodes.Get(tx, id), map[string]model.VolumeTerms{}
	for _, volume := range HostVolumesByNode.List(tx, id) {
		usable := node != nil && node.HostVolumes[volume.Name].ID == volume.ID && volume.HostPath != "" && !volume.Deleting
		if usable {
			terms[volume.Name] = model.VolumeTerms{Namespace: volume.Namespace, Capabilities: volume.RequestedCapabilities}
		}
		state := model.VolumeUnavailable
		switch {
		case node == nil || node.Status != model.NodeReady || volume.Deleting:
		case usable:
			state = model.VolumeReady
		case volume.State == model.VolumePending:
			continue
		}
		if state != volume.State {
			editVolume(tx, volume, func(volume *model.HostVolume) { volume.State = state })
		}
	}
	if node == nil || maps.EqualFunc(terms, node.VolumeTerms, func(a, b model.VolumeTerms) bool {
		return a.Namespace == b.Namespace && slices.Equal(a.Capabilities, b.Capabilities)
	}) {
		return
	}
	editNode(tx, id, func(node *model.Node) { node.VolumeTerms = terms })
	evaluatePerNodeJobs(tx, node, jobSet{})
}
