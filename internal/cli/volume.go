package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func volumeCommands() []command.Command {
	const file = "A FILE of - is standard input. With an ID, in the file or by -id, it updates that volume."
	return []command.Command{
		{Name: "volume", Summary: "Manage dynamic host volumes"},
		{Name: "volume claim", Summary: "Manage the claims of sticky volumes"},
		{Name: "volume claim delete", Args: "CLAIM", Define: remote(claimDelete), Summary: "Let a group's next allocation have another volume"},
		{Name: "volume claim list", Define: remote(claimList), Summary: "List the claims"},
		{Name: "volume create", Args: "FILE", Define: remote(volumeCreate), Summary: "Have a plugin make a volume", Help: file},
		{Name: "volume delete", Args: "VOLUME", Define: remote(volumeDelete), Summary: "Delete a volume that nothing uses", Help: "One that was registered keeps its data."},
		{Name: "volume init", Args: "[FILE]", Define: volumeInit, Summary: "Write an example volume file"},
		{Name: "volume register", Args: "FILE", Define: remote(volumeRegister), Summary: "Make a volume of a path that a node has", Help: file},
		{Name: "volume status", Args: "[VOLUME]", Define: remote(volumeStatus), Summary: "List the volumes, or show one"},
	}
}

// volumeTypeFlag returns the check of -type.
func volumeTypeFlag(c *command.Call) func() error {
	kind := c.Flags.String("type", "host", "The `type` of volume, which can only be host.")
	return func() error {
		switch *kind {
		case "host":
			return nil
		case "csi":
			return errCSI
		}
		return fmt.Errorf("-type must be host, not %q", *kind)
	}
}

func (c *remoteCall) hostVolumes(q *api.QueryOptions) ([]*api.HostVolumeStub, *api.QueryMeta, error) {
	return c.api.HostVolumes().List(&api.HostVolumeListRequest{}, q)
}

func (c *remoteCall) findVolume(prefix string) (*api.HostVolumeStub, error) {
	return finder[*api.HostVolumeStub]{
		noun: "volume", uuid: true, list: c.hostVolumes, table: c.volumeTable,
		id: func(v *api.HostVolumeStub) string { return v.ID },
	}.find(c, prefix)
}

func (c *remoteCall) volumeTable(p *output.Printer, volumes []*api.HostVolumeStub) {
	if len(volumes) == 0 {
		p.Linef("No dynamic host volumes")
	}
	output.Table(p, volumes, func(r *output.Record, v *api.HostVolumeStub) {
		r.Add("ID", c.id(v.ID))
		r.Add("Name", v.Name)
		r.Add("Namespace", v.Namespace)
		r.Add("Plugin ID", v.PluginID)
		r.Add("Node ID", c.id(v.NodeID))
		r.Add("Node Pool", v.NodePool)
		r.Add("State", v.State)
	})
}

func (c *remoteCall) showVolume(p *output.Printer, v *api.HostVolume) {
	p.Fields(func(r *output.Record) {
		r.Add("ID", v.ID)
		r.Add("Name", v.Name)
		r.Add("Namespace", v.Namespace)
		r.Add("Plugin ID", v.PluginID)
		r.Add("Node ID", v.NodeID)
		r.Add("Node Pool", v.NodePool)
		r.Add("Capacity", humanize.IBytes(uint64(v.CapacityBytes)))
		r.Add("State", v.State)
		r.Add("Host Path", v.HostPath)
	})
}

func volumeStatus(c *remoteCall) func() error {
	c.verboseFlag()
	query, format, kind := c.pageFlags(), c.formatFlags(), volumeTypeFlag(c.Call)
	short := c.Flags.Bool("short", false, "Leave out a volume's capabilities and allocations.")
	var among api.HostVolumeListRequest
	c.Flags.StringVar(&among.NodeID, "node", "", "List only the volumes of the node with this `ID`.")
	c.Flags.StringVar(&among.NodePool, "node-pool", "", "List only the volumes in this `pool`.")
	return func() error {
		if err := kind(); err != nil {
			return err
		}
		if len(c.Args) == 0 {
			list := func(q *api.QueryOptions) ([]*api.HostVolumeStub, *api.QueryMeta, error) {
				return c.api.HostVolumes().List(&among, q)
			}
			return printPage(c, format, query, list, c.volumeTable)
		}
		stub, err := c.findVolume(c.Args[0])
		if err != nil {
			return err
		}
		volume, _, err := c.api.HostVolumes().Get(stub.ID, nil)
		if err != nil {
			return err
		}
		return printAs(c, format, volume, func(p *output.Printer, v *api.HostVolume) {
			if c.showVolume(p, v); *short {
				return
			}
			p.Heading("Capabilities")
			output.Table(p, v.RequestedCapabilities, func(r *output.Record, capability *api.HostVolumeCapability) {
				r.Add("Access Mode", capability.AccessMode)
				r.Add("Attachment Mode", capability.AttachmentMode)
			})
			p.Heading("Allocations")
			c.allocTable(p, v.Allocations)
		})
	}
}

// volumeSpec defines the flags of a command that submits a file, and returns what reads it.
func (c *remoteCall) volumeSpec() func() (*api.HostVolume, error) {
	id := c.Flags.String("id", "", "Update the volume with this `ID`.")
	c.Flags.Ignore("policy-override", noSentinel)
	return func() (*api.HostVolume, error) {
		volume, err := readVolume(c.Call, c.Args[0])
		if err != nil || *id == "" {
			return volume, err
		}
		found, err := c.findVolume(*id)
		if err == nil {
			volume.ID, volume.Namespace = found.ID, cmp.Or(volume.Namespace, found.Namespace)
		}
		return volume, err
	}
}

func volumeCreate(c *remoteCall) func() error {
	c.verboseFlag()
	spec, detach := c.volumeSpec(), c.Flags.Bool("detach", false, "Do not wait for the volume to be ready.")
	return func() error {
		volume, err := spec()
		if err != nil {
			return err
		}
		reply, _, err := c.api.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: volume}, nil)
		if err != nil {
			return fmt.Errorf("creating the volume: %w", err)
		}
		c.warnOfVolume(reply.Warnings)
		if volume = reply.Volume; *detach {
			c.Out.Linef("Created host volume %s with ID %s", volume.Name, volume.ID)
			return nil
		}
		c.Out.Linef("==> Created host volume %s with ID %s", volume.Name, volume.ID)
		if volume, err = c.awaitVolume(volume); err == nil {
			c.showVolume(c.Out, volume)
		}
		return err
	}
}

// volumePatience is how long a node may take to report a volume that it has made.
const volumePatience = 30 * time.Second

func (c *remoteCall) awaitVolume(volume *api.HostVolume) (_ *api.HostVolume, err error) {
	for deadline := time.Now().Add(volumePatience); err == nil && volume.State != api.HostVolumeStateReady; {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the volume is still %s after %s", volume.State, volumePatience)
		}
		volume, _, err = c.api.HostVolumes().Get(volume.ID, &api.QueryOptions{WaitIndex: volume.ModifyIndex, WaitTime: time.Until(deadline)})
	}
	return volume, err
}

func (c *remoteCall) warnOfVolume(warnings string) {
	if warnings != "" {
		c.Err.Linef("Volume Warnings:\n%s\n", warnings)
	}
}

func volumeRegister(c *remoteCall) func() error {
	spec := c.volumeSpec()
	return func() error {
		volume, err := spec()
		if err != nil {
			return err
		}
		reply, _, err := c.api.HostVolumes().Register(&api.HostVolumeRegisterRequest{Volume: volume}, nil)
		if err != nil {
			return fmt.Errorf("registering the volume: %w", err)
		}
		c.warnOfVolume(reply.Warnings)
		c.Out.Linef("Registered host volume %s with ID %s", reply.Volume.Name, reply.Volume.ID)
		return nil
	}
}

func volumeDelete(c *remoteCall) func() error {
	kind := volumeTypeFlag(c.Call)
	c.Flags.Refuse("secret", "it is for CSI volumes")
	force := c.Flags.Bool("force", false, "Forget the volume even if its node is gone or its plugin fails.")
	return func() error {
		if err := kind(); err != nil {
			return err
		}
		volume, err := c.findVolume(c.Args[0])
		if err != nil {
			return err
		}
		if _, _, err := c.api.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: volume.ID, Force: *force}, nil); err != nil {
			return fmt.Errorf("deleting the volume: %w", err)
		}
		c.Out.Linef("Successfully deleted volume %q!", volume.ID)
		return nil
	}
}

type volumeClaim = api.TaskGroupHostVolumeClaim

func (c *remoteCall) claims(q *api.QueryOptions) ([]*volumeClaim, *api.QueryMeta, error) {
	return c.api.TaskGroupHostVolumeClaims().List(nil, q)
}

func (c *remoteCall) claimTable(p *output.Printer, claims []*volumeClaim) {
	if len(claims) == 0 {
		p.Linef("No task group host volume claims found")
	}
	output.Table(p, claims, func(r *output.Record, claim *volumeClaim) {
		r.Add("ID", c.id(claim.ID))
		r.Add("Namespace", claim.Namespace)
		r.Add("Job ID", claim.JobID)
		r.Add("Volume ID", c.id(claim.VolumeID))
		r.Add("Volume Name", claim.VolumeName)
	})
}

func claimList(c *remoteCall) func() error {
	c.verboseFlag()
	query, format := c.pageFlags(), c.formatFlags()
	job := c.Flags.String("job", "", "List only the claims of the job with this `ID`.")
	group := c.Flags.String("group", "", "List only the claims of groups with this `name`.")
	volume := c.Flags.String("volume-name", "", "List only the claims on volumes with this `name`.")
	return func() error {
		query.Params["job_id"], query.Params["task_group"], query.Params["volume_name"] = *job, *group, *volume
		return printPage(c, format, query, c.claims, c.claimTable)
	}
}

func claimDelete(c *remoteCall) func() error {
	yes := c.Flags.Bool("y", false, "Do not ask first.")
	return func() error {
		claim, err := finder[*volumeClaim]{
			noun: "claim", uuid: true, list: c.claims, table: c.claimTable, id: func(claim *volumeClaim) string { return claim.ID },
		}.find(c, c.Args[0])
		if err != nil {
			return err
		}
		if !*yes && !c.confirm(fmt.Sprintf("The next allocation of group %q may get another volume %q, without this one's data. Delete the claim?", claim.TaskGroupName, claim.VolumeName)) {
			c.Out.Linef("The claim was not deleted")
			return nil
		}
		if _, err := c.api.TaskGroupHostVolumeClaims().Delete(claim.ID, nil); err != nil {
			return fmt.Errorf("deleting the claim: %w", err)
		}
		c.Out.Linef("Task group host volume claim %s successfully deleted", claim.ID)
		return nil
	}
}
