package docker

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/model"
)

const imagesFile = "images"

// images are those that the driver fetched, and so may remove. One that the operator put there is not among them.
type images struct {
	mu    sync.Mutex
	names map[string][]string  // by ID; nil until the file is read
	due   map[string]time.Time // by ID: when to remove it, if no task has it then
}

// lockImages returns what unlocks them.
func (d *Driver) lockImages() (unlock func()) {
	if d.images.mu.Lock(); d.images.names == nil {
		d.images.names, d.images.due = map[string][]string{}, map[string]time.Time{}
		d.folder.load(imagesFile, &d.images.names)
	}
	return d.images.mu.Unlock
}

// adopting runs what fetches an image, and takes the image for the driver's if the name is new to it.
func (d *Driver) adopting(ctx context.Context, name string, fetch func() error) error {
	if name == "" || !d.Plugin.GC.Image {
		return fetch()
	}
	before, _ := d.engine.InspectImage(ctx, name)
	if err := fetch(); err != nil {
		return err
	}
	if after, err := d.engine.InspectImage(d.ctx, name); err == nil && after.ID != before.ID {
		unlock := d.lockImages()
		d.images.names[after.ID] = append(d.images.names[after.ID], name)
		_ = d.folder.save(imagesFile, d.images.names) // or else the next agent leaves it alone
		unlock()
	}
	return nil
}

// releaseImage has an image removed after the image_delay, in which a restart or an update may want it again.
func (d *Driver) releaseImage(id string) {
	defer d.lockImages()()
	if d.images.names[id] == nil || !d.Plugin.GC.Image {
		return
	}
	due := time.Now().Add(d.Plugin.GC.ImageDelay)
	d.images.due[id] = due
	time.AfterFunc(d.Plugin.GC.ImageDelay, func() { d.spawn(func() { d.removeImage(id, due) }) })
}

func (d *Driver) removeImage(id string, due time.Time) {
	unlock := d.lockImages()
	names, current := d.images.names[id], d.images.due[id].Equal(due)
	if current {
		delete(d.images.due, id)
	}
	unlock()
	if !current || slices.ContainsFunc(d.allRuns(), func(r *run) bool { return r.look().Image == id }) {
		return
	}
	for _, name := range names {
		if image, err := d.engine.InspectImage(d.ctx, name); err == nil && image.ID == id && d.engine.RemoveImage(d.ctx, name) != nil {
			return // a container has it
		}
	}
	image, err := d.engine.InspectImage(d.ctx, id)
	if err == nil && len(image.RepoTags) == 0 { // its tag has moved on
		err = d.engine.RemoveImage(d.ctx, id)
	}
	if err == nil || engine.Status(err) == http.StatusNotFound {
		defer d.lockImages()()
		delete(d.images.names, id)
		_ = d.folder.save(imagesFile, d.images.names) // or else the next agent looks again
	}
}

// collectGarbage looks for what a crash or an absent engine has left, for as long as the engine is present.
func (d *Driver) collectGarbage(ctx context.Context) {
	ticker := time.NewTicker(d.Plugin.GC.Dangling.Period)
	defer ticker.Stop()
	for {
		if d.Plugin.GC.Dangling.Enabled {
			d.removeDangling(ctx)
		}
		unlock := d.lockImages()
		idle := slices.DeleteFunc(slices.Collect(maps.Keys(d.images.names)), func(id string) bool { return !d.images.due[id].IsZero() })
		unlock()
		for _, id := range idle {
			d.releaseImage(id)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// removeDangling removes the node's containers that belong to no run, and the holders of allocations that it does not have.
func (d *Driver) removeDangling(ctx context.Context) {
	settings := d.Plugin.GC.Dangling
	containers, _ := d.engine.List(ctx, d.ownLabel()) // there is another time
	for _, c := range containers {
		alloc, _ := model.ParseID(c.Labels[allocLabel])
		switch id := c.Labels[runLabel]; {
		case id != "" && d.find(id) != nil, id == "" && d.Holds(alloc):
		case time.Since(time.Unix(c.Created, 0)) < settings.CreationGrace:
		case c.State == "exited" && !d.Plugin.GC.Container:
		case settings.DryRun:
			d.Logger.Info("a container is dangling", "container", c.ID)
		default:
			d.Logger.Info("removing a dangling container", "container", c.ID, "error", d.engine.Remove(ctx, c.ID))
		}
	}
}

// removeAll gives the tasks of an ephemeral agent as long as the supervisor does.
func (d *Driver) removeAll() {
	ctx, cancel := context.WithTimeout(d.ctx, 30*time.Second)
	defer cancel()
	containers, _ := d.engine.List(ctx, d.ownLabel())
	var wg sync.WaitGroup
	for _, c := range containers {
		wg.Go(func() {
			if r := d.find(c.Labels[runLabel]); r != nil && r.begun.Load() {
				const grace = 2 * time.Second
				r.Stop(0, time.Now().Add(grace))
				select {
				case <-r.done:
				case <-time.After(grace):
				}
			}
			_ = d.engine.Remove(ctx, c.ID) // nobody is left to tell
		})
	}
	wg.Wait()
	for _, r := range d.allRuns() {
		r.discard()
	}
}
