package test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/dockerd"
	"github.com/muster/muster/test/sandbox"
)

func (r rig) inspect(p placed, format string) string {
	return r.engine.Docker("inspect", "--format", format, "main-"+p.ID)
}

func (r rig) containersOf(p placed) string {
	return r.engine.Docker("ps", "--all", "--quiet", "--filter", "label=com.hashicorp.nomad.alloc_id="+p.ID)
}

// refuses requires that a task fails with a sentence.
func (r rig) refuses(job trial, sentence string) {
	r.t.Helper()
	require.Contains(r.t, strings.Join(r.ends(r.try(job), "failed"), "\n"), sentence)
}

func (r rig) awaitPage(p placed, want string) {
	port := awaitAllocStatus(r.t, r.agent, p.ID, "running").AllocatedResources.Shared.Ports[0]
	awaitValue(r.t, want, func() string {
		reply, err := http.Get(fmt.Sprintf("http://%s:%d/page", port.HostIP, port.Value)) //nolint:noctx // the sandbox ends with the test
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		page, _ := io.ReadAll(reply.Body)
		return string(page)
	})
}

const servesPage = `echo $NOMAD_PORT_web > /local/page; exec httpd -f -p $NOMAD_PORT_web -h /local`

func TestDockerContainers(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	r := startRig(t, "docker", nil, `extra_labels = ["task*"]`)
	r.each(t, map[string]func(rig){
		"are as their config says": func(r rig) {
			p := r.try(trial{
				group:  "network {\n port \"web\" { to = 8080 }\n}",
				task:   "user = \"app\"\nkill_timeout = \"1ms\"\nresources {\n cpu = 250\n memory = 40\n}",
				script: `echo $(id -u) $(hostname) $PWD $(ulimit -n) $OWN $(grep CapBnd /proc/self/status) $(cat /data/page /secrets/x 2>/dev/null); ` + servesPage,
				config: `
					ports = ["web"]
					hostname = "box"
					work_dir = "/tmp"
					cap_drop = ["all"]
					cap_add = ["chown"]
					pids_limit = 64
					volumes = ["local/made:/data:ro"]
					env = { OWN = "yes" }
					ulimit { nofile = "512:1024" }
					labels { team = "blue" }
					mount {
						type = "tmpfs"
						target = "/scratch"
						tmpfs_options { size = 100000 }
					}`,
			})
			r.awaitOutput(p, "1234 box /tmp 512 yes CapBnd: 0000000000000001\n")
			r.awaitPage(p, "8080\n")
			require.Equal(r.t, "250 41943040 41943040 64 blue main g", r.inspect(p, `{{with .HostConfig}}{{.CpuShares}} {{.Memory}} {{.MemorySwap}} {{.PidsLimit}}{{end}} `+
				`{{with .Config.Labels}}{{.team}} {{index . "com.hashicorp.nomad.task_name"}} {{index . "com.hashicorp.nomad.task_group_name"}}{{end}}`))
			r.stop(p)
			awaitValue(r.t, "", func() string { return r.containersOf(p) })
		},
		"stop by their image's signal, and log through a terminal": func(r rig) {
			r.engine.Docker("commit", r.engine.Docker("create", "--stop-signal", "SIGUSR1", dockerd.Image), "polite:1")
			p := r.try(trial{image: "polite:1", config: "tty = true", script: `head -c 40000 /dev/zero | tr '\0' x; trap 'echo bye; exit 0' USR1; ` + idles})
			r.awaitOutput(p, "ready")
			r.stop(p)
			r.ends(p, "complete")
			require.Equal(r.t, strings.Repeat("x", 40000)+"ready\r\nbye\r\n", r.output(p, "stdout"))
		},
		"get only what the node allows": func(r rig) {
			for config, sentence := range map[string]string{
				`privileged = true`:                               "this node does not allow privileged containers; see allow_privileged in its docker plugin",
				`cap_add = ["CAP_SYS_ADMIN"]`:                     `does not allow the capability "sys_admin"`,
				`cap_add = ["ALL"]`:                               `does not allow the capability "all"`,
				`runtime = "other"`:                               `does not allow the runtime "other"`,
				`pid_mode = "host"`:                               `does not allow pid_mode = "host"`,
				`volumes = ["` + r.Dir + `:/host"]`:               "which is outside the allocation's folder",
				`volumes = ["../..:/host"]`:                       "which is outside the allocation's folder",
				`mounts = [{source = "v", target = "/v"}]`:        "does not allow the engine's volumes",
				"volume_driver = \"local\"\nvolumes = [\"v:/v\"]": `does not allow the volume_driver "local"`,
				`devices = ["/dev/loop0"]`:                        `does not allow the device "/dev/loop0"; see allow_devices`,
				`devices = ["/dev/dri/../loop0"]`:                 `does not allow the device "/dev/loop0"`,
				`devices = ["/dev"]`:                              `does not allow the device "/dev"`,
				`devices = ["` + r.Dir + `/node"]`:                "see allow_devices",
				`security_opt = ["unmask=ALL"]`:                   `does not allow the security_opt "unmask=ALL"`,
				`ports = ["htp"]`:                                 `ports names "htp"`,
				`volumes = ["..:/all"]`:                           `does not allow writing to ".."`,
				`isolation = "${attr.kernel.name}"`:               "isolation is not supported",
			} {
				r.refuses(trial{config: config}, sentence)
			}
		},
		"own their files, where their user is a number": func(r rig) {
			files := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer files.Close()
			r.awaitOutput(r.try(trial{
				kind: "batch", script: "cat /secrets/key && stat -c %u:%g /local/kept /local/given",
				task: "user = \"77:88\"\n" + templateBlock("secrets/key", "hush", `perms = "400"`) +
					fmt.Sprintf("artifact { source = \"%s/kept\" }\nartifact {\n source = \"%[1]s/given\"\n chown = true\n}", files.URL),
			}), "0:0\n77:88\n")
		},
		"get a harmless device": func(r rig) {
			r.ends(r.try(trial{kind: "batch", config: `devices = ["/dev/zero:/dev/mine"]`, script: "test -c /dev/mine"}), "complete")
		},
		"cannot leave their folder by a symlink": func(r rig) {
			const again = "restart {\n attempts = 1\n delay = \"1ms\"\n mode = \"fail\"\n}"
			r.refuses(trial{group: again, config: `volumes = ["local/a/b:/b"]`, script: "mv /local/a /local/c; mkdir /local/a; ln -s " + r.Dir + " /local/a/b; exit 1"},
				`"local/a/b" leads out of the allocation's folder by a symlink`)
			r.refuses(trial{group: again, config: `volumes = [".:/task"]`, script: "mv /task/local /task/old; ln -s " + r.Dir + " /task/local; exit 1"},
				`"local" leads out of the allocation's folder by a symlink`)
		},
		"mount what was checked, where another task can write": func(r rig) {
			p := r.try(trial{kind: "batch", config: `volumes = ["../alloc/data/site:/site"]`, script: "cat /site/page; " + awaiting("seen"), group: `
				task "first" {
					driver = "raw_exec"
					lifecycle { hook = "prestart" }
					config {
						command = "/bin/sh"
						args    = ["-c", "mkdir ../alloc/data/site; echo made > ../alloc/data/site/page"]
					}
				}`})
			r.awaitOutput(p, "made\n")
			pinned, _, _ := strings.Cut(r.inspect(p, "{{index .HostConfig.Binds 0}}"), ":")
			require.NotContains(r.t, pinned, p.Dir)
			r.tell(p, "seen")
			awaitValue(r.t, true, func() bool { _, err := os.Stat(pinned); return os.IsNotExist(err) })
		},
		"keep nothing of a command whose caller has left": func(r rig) {
			p := r.try(trial{script: idles})
			awaitAllocStatus(r.t, r.agent, p.ID, "running")
			shell := r.openShell(r.t, "", p.ID, "main", "sleep 777 & echo ready; sleep 777")
			shell.awaitOutput("ready\n")
			require.NoError(r.t, shell.socket.CloseNow())
			awaitValue(r.t, false, func() bool { return strings.Contains(r.engine.Docker("exec", "main-"+p.ID, "ps"), "sleep 777") })
		},
		"come from an archive": func(r rig) {
			r.engine.Import("saved:1", "LABEL saved=1")
			archive := r.t.TempDir() + "/saved.tar"
			r.engine.Docker("save", "--output", archive, "saved:1")
			r.engine.Docker("rmi", "saved:1")
			r.ends(r.try(trial{kind: "batch", image: "saved:1", config: `load = "saved.tar"`, script: "true", group: fmt.Sprintf(`
				task "first" {
					driver = "raw_exec"
					lifecycle { hook = "prestart" }
					config {
						command = "/bin/cp"
						args    = [%q, "../main/local"]
					}
				}`, archive)}), "complete")
		},
		"give a service their own address": func(r rig) {
			p := r.try(trial{script: idles, config: "port_map { web = 8080 }", task: `
				resources {
					memory = 32
					network {
						port "web" {}
					}
				}
				service {
					name         = "inside"
					provider     = "nomad"
					port         = "web"
					address_mode = "driver"
				}`})
			r.awaitOutput(p, "ready")
			awaitValue(r.t, r.inspect(p, "{{.NetworkSettings.IPAddress}}:8080"), func() string {
				services, _, _ := r.API.Services().Get("inside", nil)
				for _, service := range services {
					return fmt.Sprint(service.Address, ":", service.Port)
				}
				return ""
			})
		},
		"are missed when they are removed": func(r rig) {
			p := r.try(trial{script: idles})
			r.awaitOutput(p, "ready")
			r.engine.Docker("rm", "--force", "main-"+p.ID)
			r.ends(p, "failed")
		},
	})
}

func TestDockerImages(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	engine, registry, dir := dockerd.Start(t), dockerd.StartRegistry(t), t.TempDir()
	logins := func(json string) { require.NoError(t, os.WriteFile(dir+"/logins.json", []byte(json), 0o600)) }
	logins("{}")
	helper := fmt.Sprintf("#!/bin/sh\nread at; [ $at = %s ] && echo '{\"Username\": %q, \"Secret\": %q}'", registry.Address, dockerd.User, dockerd.Password)
	require.NoError(t, os.WriteFile(dir+"/docker-credential-test", []byte(helper), 0o755))
	require.NoError(t, os.Setenv("PATH", os.Getenv("PATH")+":"+dir)) //nolint:usetesting // the sandbox has only this test
	r := startRig(t, "docker", engine, fmt.Sprintf("auth { config = \"%s/logins.json\" }\ngc { image_delay = \"0s\" }", dir))
	image := engine.Push(registry, "app:1")
	auth := fmt.Sprintf("auth {\n username = %q\n password = %q\n}", dockerd.User, dockerd.Password)
	runsAndIsRemoved := func(job trial) {
		t.Helper()
		job.kind, job.image, job.script = "batch", image, "true"
		require.Contains(t, r.ends(r.try(job), "complete"), "Driver: Downloading image")
		awaitValue(t, "", func() string { return engine.Docker("images", "--quiet", image) })
	}

	r.refuses(trial{image: image}, fmt.Sprintf("Driver Failure: the image %q does not exist, or %s wants other credentials for it\n", image, registry.Address))
	r.refuses(trial{image: image + "0", config: auth}, fmt.Sprintf("Driver Failure: the image %q does not exist in %s\n", image+"0", registry.Address))
	r.refuses(trial{image: registry.Address + "/Upper"}, "is not a valid name for an image")
	runsAndIsRemoved(trial{config: auth})
	logins(fmt.Sprintf(`{"auths": {"http://%s/v2/": {"auth": %q}}}`, registry.Address, base64.StdEncoding.EncodeToString([]byte(dockerd.User+":"+dockerd.Password))))
	runsAndIsRemoved(trial{})
	logins(fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, registry.Address))
	runsAndIsRemoved(trial{})

	// A registry that hangs holds up neither a stop nor a timeout, and those that wait share one pull.
	var asked atomic.Int32
	answer := make(chan struct{})
	registry.Intercept.Store(new(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, "/manifests/1") {
			asked.Add(1)
			<-answer
		}
		return false
	}))
	waiting := []placed{r.try(trial{kind: "batch", image: image, script: "true"}), r.try(trial{kind: "batch", image: image, script: "true"})}
	awaitValue(t, 1, asked.Load)
	r.refuses(trial{image: image, config: `image_pull_timeout = "50ms"`}, "it took longer than the image_pull_timeout of 50ms")
	_, _, err := r.API.Jobs().Deregister(awaitAllocStatus(t, r.agent, waiting[0].ID, "pending").JobID, false, nil)
	require.NoError(t, err)
	r.ends(waiting[0], "complete")
	require.EqualValues(t, 1, asked.Load())
	close(answer)
	require.Contains(t, r.ends(waiting[1], "complete"), "Terminated: Exit Code: 0")

	r.ends(r.try(trial{kind: "batch", script: "true"}), "complete")
	awaitValue(t, "", func() string { return engine.Docker("images", "--quiet", image) })
	require.NotEmpty(t, engine.Docker("images", "--quiet", dockerd.Image), "an image that muster did not fetch is not muster's to remove")
}

func TestDockerEngineComesAndGoes(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	r := startRig(t, "docker", nil, "gc {\n dangling_containers { creation_grace = \"0s\" }\n}")
	stays := r.try(trial{kind: "system", script: "echo 1; " + awaiting("away") + "echo 2; " + idles})
	ends := r.try(trial{kind: "batch", script: "echo ready; " + awaiting("away") + "echo > /local/gone; exit 4"})
	r.awaitOutput(stays, "1\n")
	r.awaitOutput(ends, "ready")
	container := r.inspect(stays, "{{.Id}}")
	foreign := r.engine.Docker("create", "--label", "com.hashicorp.nomad.alloc_id="+ends.ID, dockerd.Image)
	r.engine.Docker("create", "--label", "muster.run=lost", "--label", "muster.owner="+r.inspect(stays, `{{index .Config.Labels "muster.owner"}}`), dockerd.Image)

	r.engine.Stop()
	r.awaitHealth(false)
	r.tell(stays, "away")
	r.tell(ends, "away")
	ends.read("main/local/gone")
	r.Kill()
	r.Start()
	r.awaitHealth(false)
	r.engine.Start()
	r.awaitHealth(true)

	require.Contains(t, r.ends(ends, "failed"), "Terminated: Exit Code: 4")
	r.awaitOutput(stays, "1\n2\nready\n")
	alloc := awaitAllocStatus(t, r.agent, stays.ID, "running")
	require.Equal(t, "run", alloc.DesiredStatus)
	require.Zero(t, alloc.TaskStates["main"].Restarts)
	awaitValue(t, 2, func() int { return len(strings.Fields(r.engine.Docker("ps", "--all", "--quiet"))) })
	require.ElementsMatch(t, []string{container, foreign}, strings.Fields(r.engine.Docker("ps", "--all", "--quiet", "--no-trunc")))
}

func sharesItsGroupsBridge(r rig) {
	p := r.try(trial{
		group: "network {\n mode = \"bridge\"\n port \"web\" { to = 8080 }\n}", task: `kill_timeout = "1ms"`,
		config: "ports = [\"web\"]\nextra_hosts = [\"db:10.1.2.3\"]\ndns_servers = [\"127.0.0.9\"]",
		script: "cat /etc/hosts /etc/resolv.conf; " + servesPage,
	})
	r.awaitOutput(p, "10.1.2.3 db\n")
	r.awaitOutput(p, "nameserver 127.0.0.9\n")
	r.awaitPage(p, "8080\n")
	r.stop(p)
	awaitValue(r.t, "", func() string { return r.containersOf(p) })
}

func publishesItsPorts(r rig) {
	r.awaitPage(r.try(trial{group: "network {\n port \"web\" { to = 80 }\n}", config: `ports = ["web"]`, script: servesPage}), "80\n")
}

func TestContainersEndWithADevelopmentAgent(t *testing.T) {
	t.Parallel()
	if !sandbox.Enter(t) {
		return
	}
	engine := dockerd.Start(t)
	r := rig{startAgent(t, engine.Plugin(`infra_image = "holder:1"`), "-dev"), t, "docker", engine}
	engine.Import("holder:1", `CMD ["sleep", "600"]`)
	p := r.try(trial{group: `network { mode = "bridge" }`, script: idles})
	awaitAllocStatus(t, r.agent, p.ID, "running")
	require.Equal(t, "holder:1", engine.Docker("inspect", "--format", "{{.Config.Image}}", "nomad_init_"+p.ID))
	r.Stop()
	require.Empty(t, engine.Docker("ps", "--all", "--quiet"))
}
