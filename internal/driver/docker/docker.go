// Package docker runs tasks as containers, through Docker's engine or Podman's.
//
// The engine holds the containers and their output. The driver keeps a small record of each run,
// so that a restarted agent knows its runs while the engine is away, and one stream of events tells it of every exit.
package docker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/pki"
)

// Options say which driver to open, and for which node.
type Options struct {
	Name     string // "docker" or "podman"
	Plugin   config.Docker
	StateDir string // the driver's own; it is made when there is something to keep
	// Ephemeral has Close remove every container.
	Ephemeral bool

	NodeID model.ID
	Boot   string // changes when the machine restarts
	Node   func() *model.Fingerprint
	Holds  func(alloc model.ID) bool // whether the node has an allocation
	Logger *slog.Logger
}

// A Driver runs the containers of one engine.
type Driver struct {
	Options
	engine      *engine.Client
	folder      folder
	fingerprint atomic.Pointer[model.Driver]
	pulls       pulls
	images      images
	holderImage sync.Mutex // held while it is imported

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu   sync.Mutex
	runs map[string]*run
}

var _ interface {
	driver.Driver
	driver.Imager
	driver.Isolator
	driver.NetworkOwner
} = (*Driver)(nil)

// Open takes up the runs that an earlier agent recorded. It does not call the engine.
func Open(options Options) (*Driver, error) {
	d := &Driver{Options: options, folder: folder(options.StateDir), runs: map[string]*run{}}
	d.Logger = d.Logger.With("driver", d.Name)
	secure, err := d.tlsConfig()
	if err == nil {
		d.engine, err = engine.New(d.endpoint(), secure, d.Plugin.CallTimeout)
	}
	var records map[string]record
	if err == nil {
		records, err = d.folder.records()
	}
	if err != nil {
		return nil, fmt.Errorf("the %s driver: %w", d.Name, err)
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.fingerprint.Store(new(d.recallFingerprint()))
	for id, record := range records {
		d.newRun(id, record).resume()
	}
	return d, nil
}

func (d *Driver) endpoint() string {
	switch {
	case d.Name == taskconfig.Docker:
		return cmp.Or(d.Plugin.Endpoint, os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock")
	case os.Geteuid() == 0:
		return cmp.Or(d.Plugin.Endpoint, "unix:///run/podman/podman.sock")
	}
	return cmp.Or(d.Plugin.Endpoint, fmt.Sprintf("unix:///run/user/%d/podman/podman.sock", os.Geteuid()))
}

// tlsConfig is nil if the engine is spoken to in the clear.
func (d *Driver) tlsConfig() (*tls.Config, error) {
	files := d.Plugin.TLS
	if dir := os.Getenv("DOCKER_CERT_PATH"); dir != "" && d.Plugin.Endpoint == "" && d.Name == taskconfig.Docker {
		files = config.DockerTLS{Cert: dir + "/cert.pem", Key: dir + "/key.pem", CA: dir + "/ca.pem"}
	}
	if files == (config.DockerTLS{}) {
		return nil, nil
	}
	text, err := pki.ReadClientFiles(files.CA, files.Cert, files.Key)
	pair, pairErr := tls.X509KeyPair(text.Cert, text.Key)
	if err := cmp.Or(err, pairErr); err != nil {
		return nil, fmt.Errorf("tls needs a cert, a key and a ca: %w", err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	if !secure.RootCAs.AppendCertsFromPEM(text.CA) {
		return nil, fmt.Errorf("the ca %q holds no certificate", files.CA)
	}
	return secure, nil
}

// Close lets go of the containers, which keep running unless the driver is ephemeral.
func (d *Driver) Close() {
	if d.Ephemeral && d.Fingerprint().Healthy {
		d.removeAll()
	}
	d.mu.Lock()
	d.cancel() // under the lock, so that spawn starts nothing more
	d.mu.Unlock()
	d.wg.Wait()
	d.engine.Close()
}

// spawn does work that Close waits for.
func (d *Driver) spawn(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() == nil {
		d.wg.Go(work)
	}
}

// Images marks the driver as an Imager.
func (*Driver) Images() {}

// InheritsEnv is false: a container has its image's environment.
func (*Driver) InheritsEnv() bool { return false }

// Find returns a run that has a record. If the engine is away, the run waits for it.
func (d *Driver) Find(_ context.Context, id string) driver.Run {
	if r := d.find(id); r != nil && r.begun.Load() {
		return r
	}
	return nil
}

func (d *Driver) find(id string) *run {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.runs[id]
}

func (d *Driver) allRuns() []*run {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.runs))
}

// Prune releases the runs that are not to be kept, without waiting for the engine.
func (d *Driver) Prune(keep func(id string) bool) {
	for _, r := range d.allRuns() {
		if !keep(r.id) {
			d.spawn(r.Release)
		}
	}
}

func (d *Driver) isPodman() bool { return d.Name == taskconfig.Podman }
