package docker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/moby/moby/api/types/container"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/pause"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/model"
)

// A container can join only another's network, so each group that has one gets a holder: a container that does nothing.

const holderRepository, holderTag = "localhost/muster-pause", "1"

func holderName(alloc model.ID) string { return "nomad_init_" + alloc.String() }

// CreateNetwork starts an allocation's holder, unless it is running.
func (d *Driver) CreateNetwork(ctx context.Context, alloc *model.Alloc, hostname string) (driver.Network, error) {
	name := holderName(alloc.ID)
	holder, err := d.engine.Inspect(ctx, name)
	if err != nil || !holder.State.Running {
		if holder, err = d.startHolder(ctx, alloc, hostname); err != nil {
			return driver.Network{}, err
		}
	}
	// The engine's own path is preferred, since a process's ID may come to mean another.
	namespace := cmp.Or(holder.NetworkSettings.SandboxKey, fmt.Sprintf("/proc/%d/ns/net", holder.State.Pid))
	return driver.Network{Namespace: namespace, Hostname: hostname, Holder: holder.ID}, nil
}

func (d *Driver) startHolder(ctx context.Context, alloc *model.Alloc, hostname string) (holder engine.Container, _ error) {
	spec := &engine.Spec{
		Config: container.Config{Hostname: hostname, Labels: d.labels(alloc, ""), StopSignal: "SIGKILL"},
		HostConfig: container.HostConfig{
			NetworkMode: "none", CapDrop: []string{"ALL"}, LogConfig: container.LogConfig{Type: "none"},
			Resources: container.Resources{CgroupParent: d.Plugin.CgroupParent},
		},
	}
	image := source{name: holderRepository + ":" + holderTag, fetch: d.importHolderImage}
	if d.Plugin.InfraImage == "" {
		spec.Entrypoint = []string{pause.Path}
	} else {
		image = d.pulled(&taskconfig.Config{Image: d.Plugin.InfraImage}, d.Plugin.InfraImagePullTimeout, func(string) {})
	}
	id, err := d.create(ctx, holderName(alloc.ID), spec, image, max(1, d.Plugin.ContainerExistsAttempts))
	if err != nil {
		return holder, err
	}
	if err = d.engine.Start(ctx, id); err == nil {
		holder, err = d.engine.Inspect(ctx, id)
	}
	if err == nil && !holder.State.Running {
		err = fmt.Errorf("the image %s ended at once", spec.Image)
	}
	if err != nil {
		_ = d.engine.Remove(d.ctx, id) // or else it is found dangling
		return holder, explain("cannot start the container that holds the group's network", err)
	}
	return holder, nil
}

func (d *Driver) importHolderImage(ctx context.Context) (string, error) {
	const name = holderRepository + ":" + holderTag
	d.holderImage.Lock()
	defer d.holderImage.Unlock()
	if _, err := d.engine.InspectImage(ctx, name); err == nil {
		return name, nil
	}
	info, err := d.engine.Info(ctx)
	if err != nil {
		return "", explain("cannot make the image that holds networks", err)
	}
	archive, ok := pause.Archive(info.Architecture)
	if !ok {
		return "", fmt.Errorf("on %s a group's network needs infra_image in the node's %s plugin", info.Architecture, d.Name)
	}
	if err := d.engine.Import(ctx, holderRepository, holderTag, archive); err != nil {
		return "", explain("cannot make the image that holds networks", err)
	}
	return name, nil
}

// DestroyNetwork removes an allocation's holder.
func (d *Driver) DestroyNetwork(ctx context.Context, alloc model.ID) error {
	if !d.Fingerprint().Detected {
		return nil
	}
	return d.engine.Remove(ctx, holderName(alloc))
}
