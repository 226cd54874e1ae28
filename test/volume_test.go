package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/sandbox"
)

func (a *agent) createVolume(volume api.HostVolume) (*api.HostVolume, error) {
	reply, _, err := a.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &volume}, nil)
	if err != nil {
		return nil, err
	}
	a.awaitVolume(reply.Volume.ID, "ready")
	return reply.Volume, nil
}

func (a *agent) awaitVolume(id string, state api.HostVolumeState) {
	awaitValue(a.t, state, func() api.HostVolumeState {
		volume, _, err := a.API.HostVolumes().Get(id, nil)
		must(a.t, err)
		return volume.State
	})
}

func (a *agent) deleteVolume(id string, force bool) error {
	return errorOf(a.API.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: id, Force: force}, nil))
}

// holder is a job that has a volume, and mounts nothing.
func holder(source string) *api.Job {
	job := sleeper("holder")
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Name: "v", Type: "host", Source: source}}
	return job
}

// loggingPlugin records each call beside itself, and fails while there is a file named broken.
const loggingPlugin = `#!/bin/sh
[ "$1" = fingerprint ] && exec echo '{"version": "1.2.3"}'
[ -e "$DHV_PLUGIN_DIR/broken" ] && echo '{"error": "the array is offline"}' && exit 3
echo "$1 $DHV_NAMESPACE $DHV_VOLUME_NAME $DHV_NODE_POOL $DHV_PARAMETERS $DHV_CAPACITY_MAX_BYTES${DHV_CREATED_PATH##*/}" >>"$DHV_PLUGIN_DIR/calls"
[ "$1" = delete ] && exec rmdir "$DHV_CREATED_PATH"
mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME"
echo "{\"path\": \"$DHV_VOLUMES_DIR/$DHV_VOLUME_NAME\", \"bytes\": $DHV_CAPACITY_MAX_BYTES}"
`

func TestVolumePlugin(t *testing.T) {
	t.Parallel()
	plugins := t.TempDir()
	broken := filepath.Join(plugins, "broken")
	must(t, os.WriteFile(filepath.Join(plugins, "array"), []byte(loggingPlugin), 0o700))
	a := startAgent(t, durable, "-host-volume-plugin-dir", plugins)
	asked := api.HostVolume{Name: "db", PluginID: "array", Parameters: map[string]string{"tier": "fast"}, RequestedCapacityMaxBytes: 100}

	must(t, os.WriteFile(broken, nil, 0o600))
	wantRefusal(t, `the plugin "array" failed to create: exit status 3: the array is offline`, failureOf(a.createVolume(asked)))
	must(t, os.Remove(broken))
	volume, err := a.createVolume(asked) // the failure has not kept the name
	must(t, err)
	wantValue(t, 100, volume.CapacityBytes)

	asked.ID, asked.RequestedCapacityMaxBytes = volume.ID, 50
	wantRefusal(t, "cannot be less than the volume's capacity", failureOf(a.createVolume(asked)))
	asked.RequestedCapacityMaxBytes = 200
	volume, err = a.createVolume(asked)
	must(t, err)
	wantValue(t, 200, volume.CapacityBytes)

	a.Stop()
	must(t, os.WriteFile(broken, nil, 0o600))
	a.Start()
	a.awaitVolume(volume.ID, "unavailable")
	wantRefusal(t, "the array is offline", a.deleteVolume(volume.ID, false))
	a.Kill()
	must(t, os.Remove(broken))
	a.Start()
	a.awaitVolume(volume.ID, "ready")

	must(t, a.deleteVolume(volume.ID, false))
	require.NoDirExists(t, volume.HostPath)
	calls, err := os.ReadFile(filepath.Join(plugins, "calls"))
	must(t, err)
	wantValue(t, strings.ReplaceAll("create X 100\ncreate X 200\ncreate X 200\ndelete X db\n", "X", `default db default {"tier":"fast"}`), string(calls))
}

func TestVolumesAreGuarded(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "acl { enabled = true }", "-dev")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	events, err := a.API.EventStream().Stream(ctx, map[api.Topic][]string{"HostVolume": {"data"}}, 0, &api.QueryOptions{Namespace: "*"})
	must(t, err)
	must(t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: "prod"}, nil)))
	volume, err := a.createVolume(api.HostVolume{Name: "data", Namespace: "prod"})
	must(t, err)
	wantValue(t, volume.ID, (<-events).Events[0].Key)
	wantRefusal(t, "host volumes", failureOf(a.API.Namespaces().Delete("prod", nil)))

	// Version 0 has a volume, and version 1 has none.
	a.submitJob(holder("data"))
	a.submitJob(sleeper("holder"))
	root := a.Token
	a.use(a.tokenFor("dev", `namespace "default" {
		policy       = "write"
		capabilities = ["host-volume-write"]
	}`).SecretID)
	for _, err := range []error{
		errorOf(a.API.Jobs().Register(holder("data"), nil)),
		errorOf(a.API.Jobs().Revert("holder", 0, nil, nil, "", "")),
		errorOf(a.API.Jobs().Stable("holder", 0, true, nil)),
		errorOf(a.API.HostVolumes().Get(volume.ID, nil)),
		failureOf(a.createVolume(api.HostVolume{Name: "other", Namespace: "prod"})),
		a.deleteVolume(volume.ID, true),
	} {
		wantRefusal(t, "Permission denied", err)
	}
	wantRefusal(t, `there is none in namespace "default"`, failureOf(a.createVolume(api.HostVolume{ID: volume.ID, Name: "data"})))
	found := func() (listed, searched int) {
		everywhere := &api.QueryOptions{Namespace: "*"}
		volumes, _, err := a.API.HostVolumes().List(nil, everywhere)
		must(t, err)
		matches, _, err := a.API.Search().PrefixSearch(volume.ID[:4], "host_volumes", everywhere)
		must(t, err)
		return len(volumes), len(matches.Matches["host_volumes"])
	}
	wantValue(t, "0 0", fmt.Sprint(found()))
	a.use(root)
	wantValue(t, "1 1", fmt.Sprint(found()))
	// What the leader asks of a node is not for users, whatever their token.
	wantRefusal(t, "404", failureOf(a.API.Raw().Write("/v1/call/volume/delete", struct{ Volume *api.HostVolume }{volume}, nil, nil)))
}

func TestTasksMountVolumes(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"exec", "docker"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			if !sandbox.Enter(t) {
				return
			}
			r := startRig(t, driver, nil, "")
			volume, err := r.createVolume(api.HostVolume{
				Name: "data", Parameters: map[string]string{"mode": "0777"},
				RequestedCapabilities: []*api.HostVolumeCapability{{AccessMode: "single-node-single-writer", AttachmentMode: "file-system"}},
			})
			must(t, err)
			const group = `volume "v" { source = "data" }`
			const mounts = "volume_mount {\n volume = \"v\"\n destination = \"/srv/${NOMAD_TASK_NAME}\"\n}\n" +
				"volume_mount {\n volume = \"v\"\n destination = \"view\"\n read_only = true\n}"
			first := r.try(trial{group: group, task: mounts, script: `trap 'sleep 1; echo first >/srv/main/last; exit' INT TERM; touch /view/x 2>&1; ` + idles})
			r.awaitOutput(first, "Read-only file system")
			r.awaitOutput(first, "ready")

			// The next writer is placed as soon as the first is told to stop, and starts once it has.
			r.stop(first)
			second := r.try(trial{kind: "batch", group: group, task: mounts, script: "cat /view/last"})
			r.ends(second, "complete")
			wantValue(t, "first\n", r.output(second, "stdout"))
			require.FileExists(t, filepath.Join(volume.HostPath, "last"))
		})
	}
}
