package volumes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// A plugin makes and destroys volumes. Both may be asked of it again for one volume.
type plugin interface {
	version() string
	// create sets the volume's path and capacity. Old is nil for a new one.
	create(ctx context.Context, volume, old *model.HostVolume) (warnings []string, err error)
	delete(ctx context.Context, volume *model.HostVolume) error
}

// The limits of a plugin's run.
const (
	fingerprintTimeout = 5 * time.Second
	workTimeout        = time.Minute
	maxOutput          = 64 << 10
)

// findPlugins returns the built-in one, and each program in the folder that says its version.
func findPlugins(config Config, node model.ID, logger *slog.Logger) (map[string]plugin, error) {
	plugins := map[string]plugin{}
	if config.Dir == "" {
		return plugins, nil
	}
	volumesDir, errVolumes := filepath.Abs(config.Dir)
	pluginDir, errPlugins := filepath.Abs(config.PluginDir)
	files, err := os.ReadDir(config.PluginDir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err := errors.Join(errVolumes, errPlugins, err); err != nil {
		return nil, fmt.Errorf("cannot look for host volume plugins: %w", err)
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, file := range files {
		p := &program{path: filepath.Join(pluginDir, file.Name()), volumesDir: volumesDir, node: node}
		if info, err := os.Stat(p.path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		asking.Go(func() {
			if err := p.fingerprint(); err != nil {
				logger.Warn("a host volume plugin is left out", "error", err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			plugins[file.Name()] = p
		})
	}
	asking.Wait()
	plugins[model.MkdirPlugin] = mkdir(volumesDir)
	return plugins, nil
}

// A program is a plugin that speaks Nomad's protocol: it gets DHV_ variables, and prints JSON.
type program struct {
	path, volumesDir string
	node             model.ID
	release          string
}

type answer struct {
	Version, Path, Error string
	Bytes                int64
}

func (p *program) version() string { return p.release }

func (p *program) fingerprint() error {
	said, err := p.run(context.Background(), "fingerprint", fingerprintTimeout)
	if p.release = said.Version; err == nil && p.release == "" {
		return p.failure("fingerprint", "it printed no version")
	}
	return err
}

func (p *program) create(ctx context.Context, volume, _ *model.HostVolume) ([]string, error) {
	if err := os.MkdirAll(p.volumesDir, 0o700); err != nil {
		return nil, err
	}
	said, err := p.run(ctx, "create", workTimeout, append(p.describe(volume),
		"DHV_CAPACITY_MIN_BYTES="+strconv.FormatInt(volume.RequestedCapacityMinBytes, 10),
		"DHV_CAPACITY_MAX_BYTES="+strconv.FormatInt(volume.RequestedCapacityMaxBytes, 10))...)
	if err == nil && !filepath.IsAbs(said.Path) {
		err = p.failure("create", fmt.Sprintf("it must print an absolute path, and printed %q", said.Path))
	}
	volume.HostPath, volume.CapacityBytes = said.Path, max(said.Bytes, 0)
	return nil, err
}

func (p *program) delete(ctx context.Context, volume *model.HostVolume) error {
	_, err := p.run(ctx, "delete", workTimeout, append(p.describe(volume), "DHV_CREATED_PATH="+volume.HostPath)...)
	return err
}

func (p *program) describe(volume *model.HostVolume) []string {
	parameters, _ := json.Marshal(volume.Parameters, json.Deterministic(true)) // they came as JSON
	return []string{
		"DHV_VOLUMES_DIR=" + p.volumesDir, "DHV_PLUGIN_DIR=" + filepath.Dir(p.path), "DHV_NAMESPACE=" + volume.Namespace,
		"DHV_VOLUME_NAME=" + volume.Name, "DHV_VOLUME_ID=" + volume.ID.String(),
		"DHV_NODE_ID=" + p.node.String(), "DHV_NODE_POOL=" + volume.NodePool, "DHV_PARAMETERS=" + string(parameters),
	}
}

func (p *program) run(ctx context.Context, operation string, timeout time.Duration, env ...string) (said answer, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took longer than %s", timeout))
	defer cancel()
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, p.path, operation)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(append(os.Environ(), "DHV_OPERATION="+operation), env...), &stdout, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	errJSON := json.Unmarshal(stdout.text, &said, model.JSON)
	switch {
	case err != nil && ctx.Err() != nil:
		return said, p.failure(operation, context.Cause(ctx).Error())
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // it may leave a daemon, as a FUSE mount does
		return said, p.failure(operation, strings.TrimSuffix(err.Error()+": "+cmp.Or(said.Error, stderr.lastLine()), ": "))
	case errJSON != nil && operation != "delete":
		return said, p.failure(operation, fmt.Sprintf("it must print JSON, and printed %.200q", stdout.text))
	}
	return said, nil
}

func (p *program) failure(operation, reason string) error {
	return fmt.Errorf("the plugin %q failed to %s: %s", filepath.Base(p.path), operation, reason)
}

// A tail keeps the end of what is written.
type tail struct{ text []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-maxOutput):]
	return len(data), nil
}

func (t *tail) lastLine() string {
	text := bytes.TrimSpace(t.text)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
