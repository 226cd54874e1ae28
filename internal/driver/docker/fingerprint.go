package docker

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

const fingerprintFile = "fingerprint"

// Fingerprint says what was last seen of the engine.
func (d *Driver) Fingerprint() model.Driver { return *d.fingerprint.Load() }

// recallFingerprint begins with what the last agent saw, so that a restart does not make the node seem unfit for its own tasks.
func (d *Driver) recallFingerprint() model.Driver {
	var attributes map[string]string
	if !d.folder.load(fingerprintFile, &attributes) {
		return model.Driver{HealthDescription: "no engine has answered at " + d.endpoint()}
	}
	return driver.Healthy(attributes)
}

// Watch follows the engine's coming and going in the background, and tells of each new fingerprint. It is called after Prune.
func (d *Driver) Watch(changed func()) {
	publish := func(f model.Driver) {
		if old := d.fingerprint.Swap(&f); !reflect.DeepEqual(*old, f) {
			d.Logger.Info("the engine's health has changed", "health", f.HealthDescription)
			changed()
		}
	}
	d.spawn(func() {
		for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
			began, err := time.Now(), d.attend(publish)
			if d.ctx.Err() != nil {
				return
			}
			// A stream may break while the engine is well. One that has been seen stays detected, with its attributes.
			if f := d.Fingerprint(); err != nil && (f.Detected || !errors.Is(err, fs.ErrNotExist)) {
				f.Healthy, f.HealthDescription = false, err.Error()
				publish(f)
			}
			if time.Since(began) > time.Second {
				pause = 25 * time.Millisecond
			}
			if !retry.Sleep(d.ctx, pause) {
				return
			}
		}
	})
}

// attend describes the engine and passes its events on. It returns an error unless it came as far as the events.
func (d *Driver) attend(publish func(model.Driver)) error {
	attributes, err := d.describe()
	if err != nil {
		return err
	}
	present, gone := context.WithCancel(d.ctx)
	defer gone()
	listened := false
	err = d.engine.Deaths(present, d.ownLabel(), func(labels map[string]string) {
		if r := d.find(labels[runLabel]); r != nil {
			r.wake()
		}
	}, func() {
		listened = true
		_ = d.folder.save(fingerprintFile, attributes) // without it the next agent asks first
		publish(driver.Healthy(attributes))
		for _, r := range d.allRuns() { // any may have ended unheard
			r.wake()
		}
		d.spawn(func() { d.collectGarbage(present) })
	})
	if listened {
		return nil
	}
	return err
}

func (d *Driver) describe() (map[string]string, error) {
	if err := d.engine.Negotiate(d.ctx); err != nil {
		return nil, err
	}
	info, err := d.engine.Info(d.ctx)
	if err != nil {
		return nil, err
	}
	prefix := "driver." + d.Name
	attributes := map[string]string{
		prefix: "true", prefix + ".version": info.ServerVersion, prefix + ".os_type": info.OSType,
		prefix + ".runtimes": strings.Join(slices.Sorted(maps.Keys(info.Runtimes)), ","),
	}
	if gateway := d.engine.BridgeGateway(d.ctx); gateway != "" {
		attributes[prefix+".bridge_ip"] = gateway
	}
	if d.Plugin.AllowPrivileged {
		attributes[prefix+".privileged.enabled"] = "true"
	}
	if d.Plugin.Volumes.Enabled {
		attributes[prefix+".volumes.enabled"] = "true"
	}
	return attributes, nil
}
