//go:build linux

package exec_test

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/exec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/supervisor"
	"github.com/muster/muster/test/sandbox"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	m.Run()
}

// setUp returns a driver, and what describes a task that sleeps.
func setUp(t testing.TB) (*exec.Driver, func(...driver.Mount) driver.Task) {
	data := t.TempDir()
	client, err := supervisor.Open(data+"/state", true, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	d, err := exec.New(exec.Settings{CgroupParent: sandbox.Cgroup()}, client, data)
	require.NoError(t, err)
	return d, func(mounts ...driver.Mount) driver.Task {
		id, user := model.NewID().String(), &syscall.Credential{Uid: 4242, Gid: 4242}
		dir := allocdir.Dir(data + "/" + id)
		require.NoError(t, dir.Build(map[string]*syscall.Credential{"t": user}))
		return driver.Task{
			RunID: id, Dir: dir.Path("t"), User: user, Alloc: new(model.Alloc), Mounts: mounts, StopSignal: syscall.SIGINT,
			Config: map[string]any{"command": "sleep", "args": []string{"600"}}, Resources: model.Resources{CPU: 100, MemoryMB: 32},
		}
	}
}

func inside(t *testing.T, d *exec.Driver, task driver.Task, script string) string {
	var output bytes.Buffer
	_, err := d.Exec(t.Context(), task, driver.Command{Args: []string{"sh", "-c", script}, Stdout: &output})
	require.NoError(t, err)
	return strings.Join(strings.Fields(output.String()), " ")
}

func TestMounts(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	d, describe := setUp(t)
	volume := t.TempDir()
	require.NoError(t, os.Chmod(volume, 0o777))
	require.NoError(t, os.Mkdir(volume+"/later", 0o755))
	require.NoError(t, os.WriteFile(volume+"/file", []byte("text"), 0o644))
	task := describe(
		driver.Mount{Source: volume, Target: "/srv/data"},
		driver.Mount{Source: volume, Target: "/etc/of/mine", ReadOnly: true},
		driver.Mount{Source: volume, Target: "/lib/mine", ReadOnly: true},
		driver.Mount{Source: volume, Target: "local/follows", ReadOnly: true, Propagation: "host-to-task"},
		driver.Mount{Source: volume + "/file", Target: "/etc/hosts"},
	)
	for range 2 { // the second meets what the first left in the task's folder
		run, err := d.Start(t.Context(), task)
		require.NoError(t, err)
		require.Equal(t, "/srv/data text root", inside(t, d, task, `
			for d in /srv/data /etc/of/mine /etc/of /lib/mine /local/follows; do touch $d/new && echo $d; done
			cat /etc/hosts; echo; head -c 4 /etc/passwd`))
		require.FileExists(t, volume+"/new")

		require.NoError(t, syscall.Mount("tmpfs", volume+"/later", "tmpfs", 0, ""))
		require.NoError(t, os.WriteFile(volume+"/later/seen", nil, 0o644))
		require.Equal(t, "/local/follows/later/seen", inside(t, d, task, "ls /srv/data/later/* /local/follows/later/*"))
		require.NoError(t, syscall.Unmount(volume+"/later", 0))

		run.Signal(syscall.SIGKILL)
		<-run.Done()
		run.Release()
		task.RunID += "x"
	}

	task = describe(driver.Mount{Source: volume, Target: "/local/link/data"})
	require.NoError(t, os.Symlink("/etc", task.Dir+"/local/link"))
	_, err := d.Start(t.Context(), task)
	require.EqualError(t, err, "cannot mount /local/link/data: /local/link is a symlink")
	require.False(t, driver.IsTransient(err))

	_, err = d.Start(t.Context(), describe(driver.Mount{Source: volume, Target: "/proc/sys"}))
	require.EqualError(t, err, "cannot mount /proc/sys: nothing can be mounted there")
}

func TestBadSettings(t *testing.T) {
	for want, settings := range map[string]exec.Settings{
		`"flying" in exec's allow_caps is not a capability`: {AllowCaps: []string{"flying"}},
		`default_pid_mode must be "private" or "host"`:      {PIDMode: "own"},
		`"bin" = "/bin" does not`:                           {ChrootEnv: map[string]string{"bin": "/bin"}},
	} {
		_, err := exec.New(settings, nil)
		require.ErrorContains(t, err, want)
	}
}
