package test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/moby/sys/mountinfo"

	"github.com/muster/muster/internal/tmpfs"
)

// installed returns the path of a real program, such as nomad, or skips the test.
func installed(t *testing.T, name string) string {
	t.Helper()
	program, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("there is no %s on PATH", name)
	}
	return program
}

// unusedPorts returns loopback ports that were free a moment ago, for programs that cannot pick their own.
func unusedPorts(t *testing.T, count int) (ports []int) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// startPeer runs a real program in dir until the test ends.
func startPeer(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	process := exec.Command(installed(t, name), args...)
	log, err := os.Create(filepath.Join(dir, name+".log"))
	must(t, err)
	defer log.Close()
	process.Dir, process.Stdout, process.Stderr = dir, log, log
	process.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CHECKPOINT_DISABLE=1"}
	must(t, process.Start())
	t.Cleanup(func() {
		_, _ = process.Process.Kill(), process.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, text[max(0, len(text)-4000):])
		}
	})
	return process
}

// startRealNomad starts a lone Nomad server, which calls no one, and returns its address once it leads.
func startRealNomad(t *testing.T, config string) (address string) {
	dir, ports := t.TempDir(), unusedPorts(t, 3)
	must(t, os.WriteFile(filepath.Join(dir, "base.hcl"), fmt.Appendf(nil, `
data_dir             = %q
bind_addr            = "127.0.0.1"
disable_update_check = true
advertise { http = "127.0.0.1", rpc = "127.0.0.1", serf = "127.0.0.1" }
ports { http = %d, rpc = %d, serf = %d }
server { enabled = true, bootstrap_expect = 1 }
consul { auto_advertise = false, server_auto_join = false, client_auto_join = false }
client { options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" } }
`, filepath.Join(dir, "data"), ports[0], ports[1], ports[2]), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "test.hcl"), []byte(config), 0o644))
	t.Cleanup(func() { // its tasks and their secrets outlive it
		killProcessesIn(t, dir)
		mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
		for _, mount := range mounts {
			tmpfs.Unmount(mount.Mountpoint)
		}
	})
	startPeer(t, dir, "nomad", "agent", "-config", "base.hcl", "-config", "test.hcl")
	address = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	client, err := api.NewClient(&api.Config{Address: address})
	must(t, err)
	awaitLeader(t, client.Status().Leader)
	return address
}

// startRealConsul starts a lone Consul server, and returns its address once it leads.
func startRealConsul(t *testing.T, config string) (address string) {
	address, _ = runRealConsul(t, config)
	return address
}

// runRealConsul also returns the process.
func runRealConsul(t *testing.T, config string) (address string, process *exec.Cmd) {
	dir, ports := t.TempDir(), unusedPorts(t, 3)
	must(t, os.WriteFile(filepath.Join(dir, "base.hcl"), fmt.Appendf(nil, `
data_dir             = %q
bind_addr            = "127.0.0.1"
disable_update_check = true
server               = true
bootstrap            = true
performance { raft_multiplier = 1 }
ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1 }
`, filepath.Join(dir, "data"), ports[0], ports[1], ports[2]), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "test.hcl"), []byte(config), 0o644))
	process = startPeer(t, dir, "consul", "agent", "-config-file", "base.hcl", "-config-file", "test.hcl")
	address = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	client, err := consul.NewClient(&consul.Config{Address: address})
	must(t, err)
	awaitLeader(t, client.Status().Leader)
	return address, process
}

func awaitLeader(t *testing.T, leader func() (string, error)) {
	eventually(t, func() error {
		address, err := leader()
		if err == nil && address == "" {
			return errors.New("there is no leader")
		}
		return err
	})
}
