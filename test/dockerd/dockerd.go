// Package dockerd starts private container engines and registries, for tests that are in a sandbox.
package dockerd

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/sandbox"
)

// Image is in every engine. It holds busybox, with all its commands in /bin, and the users root, app and nobody.
const Image = "busybox:test"

// An Engine is a running dockerd, or Podman's service.
type Engine struct {
	Endpoint string // as unix://PATH
	Dir      string // holds its data and its log

	t       testing.TB
	command []string
	env     []string
	process *exec.Cmd
}

// Start starts a dockerd whose containers outlive it. A wrapper such as "ip", "netns", "exec", "n1" comes before its command.
func Start(t testing.TB, wrapper ...string) *Engine {
	t.Helper()
	e := newEngine(t, "dockerd")
	e.write("daemon.json", `{"live-restore": true, "deprecated-key-path": "`+e.Dir+`/key.json"}`)
	e.command = append(e.command, wrapper...)
	e.command = append(e.command, "dockerd", "--config-file", e.Dir+"/daemon.json", "--data-root", e.Dir+"/data", "--exec-root", e.Dir+"/run",
		"--pidfile", e.Dir+"/pid", "--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/"+sandbox.Cgroup(),
		"--containerd-namespace", filepath.Base(e.Dir), "--host", e.Endpoint)
	return e.launch()
}

// StartPodman starts Podman's service.
func StartPodman(t testing.TB) *Engine {
	t.Helper()
	e := newEngine(t, "podman")
	program, _ := exec.LookPath("podman")
	prefix := filepath.Dir(filepath.Dir(program))
	e.write("containers.conf", fmt.Sprintf(`
[containers]
log_driver = "k8s-file"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
helper_binaries_dir = ["%[1]s/lib/podman", "%[1]s/libexec/podman"]
[network]
network_config_dir = "%[2]s/networks"
`, prefix, e.Dir))
	require.NoError(t, os.MkdirAll(e.Dir+"/.config/containers", 0o755))
	e.write(".config/containers/policy.json", `{"default": [{"type": "insecureAcceptAnything"}]}`)
	e.env = []string{"CONTAINERS_CONF=" + e.Dir + "/containers.conf", "HOME=" + e.Dir}
	e.command = []string{"podman", "--root", e.Dir + "/data", "--runroot", e.Dir + "/run", "--tmpdir", e.Dir + "/tmp", "system", "service", "--time=0", e.Endpoint}
	return e.launch()
}

func newEngine(t testing.TB, program string) *Engine {
	t.Helper()
	sandbox.Require(t, program, "docker", "busybox")
	require.NotEmpty(t, sandbox.Cgroup(), "an engine changes the network and the mounts, so call sandbox.Enter first")
	dir, err := os.MkdirTemp("", "e") // goes with the sandbox
	require.NoError(t, errors.Join(err, os.Chmod(dir, 0o711)))
	return &Engine{t: t, Dir: dir, Endpoint: "unix://" + dir + "/sock"}
}

func (e *Engine) launch() *Engine {
	e.t.Cleanup(func() {
		if log, _ := os.ReadFile(e.Dir + "/log"); e.t.Failed() {
			e.t.Logf("the end of the engine's log:\n%s", log[max(0, len(log)-2000):])
		}
	})
	e.Start()
	e.Import(Image)
	return e
}

func (e *Engine) write(name, text string) {
	require.NoError(e.t, os.WriteFile(filepath.Join(e.Dir, name), []byte(text), 0o644))
}

// For gives the engine to a subtest, which is then the one to fail.
func (e *Engine) For(t testing.TB) *Engine {
	if e == nil {
		return nil
	}
	own := *e
	own.t = t
	return &own
}

// Plugin is the block that points an agent's Docker driver at the engine, with further settings.
func (e *Engine) Plugin(settings string) string {
	return fmt.Sprintf("plugin \"docker\" {\n config {\n endpoint = %q\n %s\n }\n}\n", e.Endpoint, settings)
}

// Start starts the engine again after Stop, and waits until it answers.
func (e *Engine) Start() {
	log, err := os.OpenFile(e.Dir+"/log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	require.NoError(e.t, err)
	defer log.Close()
	e.process = exec.Command(e.command[0], e.command[1:]...)
	e.process.Stdout, e.process.Stderr, e.process.Env = log, log, append(os.Environ(), e.env...)
	require.NoError(e.t, e.process.Start())
	require.Eventually(e.t, func() bool {
		_, err := os.Stat(e.Dir + "/sock")
		return err == nil && e.client("version").Run() == nil
	}, time.Minute, 50*time.Millisecond, "the engine does not answer")
}

// Stop ends the engine, and leaves its containers running.
func (e *Engine) Stop() {
	require.NoError(e.t, e.process.Process.Signal(syscall.SIGTERM))
	_ = e.process.Wait() // however it ends
}

// Docker runs the docker command against the engine, and returns its output.
func (e *Engine) Docker(args ...string) string {
	output, err := e.client(args...).CombinedOutput()
	require.NoError(e.t, err, "docker %s: %s", args, output)
	return strings.TrimSpace(string(output))
}

func (e *Engine) client(args ...string) *exec.Cmd {
	return exec.Command("docker", append([]string{"--config", e.Dir + "/client", "--host", e.Endpoint}, args...)...)
}

// Import makes an image like Image under another name. Changes are lines of a Dockerfile, such as "USER app".
func (e *Engine) Import(name string, changes ...string) {
	args := []string{"import", "--change", "ENV PATH=/bin", "--change", `CMD ["sh"]`}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	command := e.client(append(args, "-", name)...)
	command.Stdin = busybox(e.t)
	output, err := command.CombinedOutput()
	require.NoError(e.t, err, "%s", output)
}

func busybox(t testing.TB) *bytes.Buffer {
	path, _ := exec.LookPath("busybox")
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	commands, err := exec.Command(path, "--list").Output()
	require.NoError(t, err)
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	add := func(header tar.Header, content string) {
		header.Size = int64(len(content))
		require.NoError(t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte(content))
		require.NoError(t, err)
	}
	add(tar.Header{Name: "bin/", Mode: 0o755}, "")
	add(tar.Header{Name: "etc/", Mode: 0o755}, "")
	add(tar.Header{Name: "tmp/", Mode: 0o1777}, "")
	add(tar.Header{Name: "etc/passwd", Mode: 0o644}, "root:x:0:0::/:/bin/sh\napp:x:1234:1234::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
	add(tar.Header{Name: "etc/group", Mode: 0o644}, "root:x:0:\napp:x:1234:\nnogroup:x:65534:\n")
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, string(program))
	for name := range strings.FieldsSeq(string(commands)) {
		if name != "busybox" {
			add(tar.Header{Name: "bin/" + name, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, "")
		}
	}
	require.NoError(t, archive.Close())
	return &buffer
}
