package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// hostVolumes reads volumes=NAME,NAME:ro, which are a node's static ones.
func (s settings) hostVolumes() (volumes map[string]model.NodeVolume) {
	for word := range strings.FieldsFuncSeq(s["volumes"], func(r rune) bool { return r == ',' }) {
		if volumes == nil {
			volumes = map[string]model.NodeVolume{}
		}
		name, readOnly := strings.CutSuffix(word, ":ro")
		volumes[name] = model.NodeVolume{Path: "/" + name, ReadOnly: readOnly}
	}
	return volumes
}

// volumeBlocks reads volume=NAME, with mode=, read=only, each=yes for per_alloc and stick=yes.
func (s settings) volumeBlocks() map[string]*api.VolumeRequest {
	block := &api.VolumeRequest{Name: "v", Type: "host", Source: s["volume"], ReadOnly: s["read"] != "", PerAlloc: s["each"] != "", Sticky: s["stick"] != ""}
	if s["mode"] != "" {
		block.AccessMode = "single-node-" + s["mode"]
	}
	return map[string]*api.VolumeRequest{"v": block}
}

// actOnVolume takes the steps that the API and a node take to make or delete a dynamic volume, or deletes a job's claims.
func (w *world) actOnVolume(verb, name string, s settings) error {
	if verb == "unclaim" {
		for _, claim := range store.VolumeClaimsByJob.List(w.state(), keyOf(name)) {
			w.must(&store.DeleteVolumeClaim{ID: claim.ID})
		}
		return nil
	}
	node := idOf(s["node"])
	find := func() *model.HostVolume {
		for volume := range store.HostVolumesByNode.Of(w.state(), node) {
			if volume.Name == name {
				return volume
			}
		}
		return nil
	}
	if verb == "delete" {
		if find() == nil {
			return store.ErrNoVolume
		}
		if w.write(&store.WithdrawHostVolume{ID: find().ID}) != nil {
			return fmt.Errorf("%s is in use", name)
		}
		return w.write(&store.DeleteHostVolume{ID: find().ID})
	}
	volume := model.HostVolume{Namespace: cmp.Or(s["namespace"], model.DefaultNamespace), Name: name, NodeID: node, HostPath: "/" + name}
	for mode := range strings.SplitSeq(cmp.Or(s["modes"], "writer"), ",") {
		volume.RequestedCapabilities = append(volume.RequestedCapabilities, model.VolumeCapability{AttachmentMode: model.FileSystem, AccessMode: model.AccessMode("single-node-" + mode)})
	}
	w.must(&store.PutNamespaces{Namespaces: []model.Namespace{{Name: volume.Namespace}}, IfAbsent: true})
	if err := w.write(&store.AddHostVolume{Volume: volume}); err != nil {
		return err
	}
	volume = *find()
	volume.HostPath = "/" + name
	w.must(&store.UpdateHostVolume{Volume: volume})
	fingerprint := store.Nodes.Get(w.state(), node).Fingerprint
	reported := map[string]model.NodeVolume{}
	maps.Copy(reported, fingerprint.HostVolumes)
	reported[name], fingerprint.HostVolumes = model.NodeVolume{Path: volume.HostPath, ID: volume.ID}, reported
	return w.write(&store.RegisterNode{Fingerprint: fingerprint})
}

// No allocation has a volume that is deleted, and a volume that is to have one writer has no more.
func TestVolumesKeepToTheirAccessModes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		feed := w.store.Follow()
		_ = w.act([]string{"configure", "binpack", "preempt=" + pick(t, "preempt", "", "yes")})
		for _, name := range nodeNames {
			w.must(settings{}.node(name))
			_ = w.act([]string{"volume", "data", "node=" + name, "modes=" + pick(t, "modes", "single-writer", "writer,single-writer")})
		}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			if rapid.IntRange(0, 3).Draw(t, "with a volume") > 0 {
				w.disturb(t)
			} else {
				_ = w.act([]string{
					"job", pick(t, "job", "web", "api"), "volume=data", "count=" + pick(t, "count", "1", "2", "4"), "image=" + pick(t, "image", "a", "b"),
					"mode=" + pick(t, "mode", "", "writer", "single-writer"), "read=" + pick(t, "read", "", "", "only"),
					"stick=" + pick(t, "stick", "", "yes"), "priority=" + pick(t, "priority", "20", "80"),
				})
			}
			for commit := range feed.Commits() {
				checkWriters(t, commit)
			}
		}
	})
}

func checkWriters(t *rapid.T, commit *table.Commit) {
	writers, sole := map[model.ID]int{}, map[model.ID]bool{}
	for alloc := range store.Allocs.All(commit) {
		block := alloc.TaskGroup().Volumes["v"]
		if block == nil || !alloc.Live() {
			continue
		}
		volume := store.HostVolumes.Get(commit, alloc.Volumes[0].ID)
		if volume == nil || volume.Deleting || volume.NodeID != alloc.NodeID {
			t.Fatalf("%s has the volume %+v at index %d", alloc.Name(), volume, commit.Index)
		}
		if !block.ReadOnly {
			writers[volume.ID]++
			sole[volume.ID] = sole[volume.ID] || block.AccessMode == string(model.SingleWriter) || len(volume.RequestedCapabilities) == 1
		}
		if sole[volume.ID] && writers[volume.ID] > 1 {
			t.Fatalf("%s is a second writer at index %d", alloc.Name(), commit.Index)
		}
	}
}
