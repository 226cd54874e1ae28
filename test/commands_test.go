package test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/creack/pty"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// A real shell, set up by "completion install", completes a command, a flag and an awkward name.
func TestCompletionInShells(t *testing.T) {
	t.Parallel()
	for shell, startup := range map[string]string{"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			program, home := installed(t, shell), t.TempDir()
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, startup)), 0o755))
			must(t, os.WriteFile(filepath.Join(home, startup), nil, 0o644))
			must(t, os.WriteFile(filepath.Join(home, "odd: $(name).hcl"), []byte("a=1\n"), 0o644))
			inHome := func(cmd *exec.Cmd) *exec.Cmd {
				cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TERM=dumb", "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
				return cmd
			}
			must(t, inHome(exec.Command(binary, "completion", "install")).Run())
			if shell == "fish" { // which can be asked without a terminal
				choices, err := inHome(exec.Command(program, "-c", `complete -C "muster fm"; complete -C "muster fmt -rec"; complete -C "muster fmt od"`)).Output()
				must(t, err)
				require.Regexp(t, `^fmt\tLay out.*\n-recursive\t.*\nodd:\\? \\?\$\\?\(name\\?\)\.hcl\n$`, string(choices))
				return
			}
			cmd := inHome(exec.Command(program, "-i"))
			screen, err := pty.Start(cmd)
			if err != nil {
				t.Skipf("this machine has no pseudo-terminals: %v", err)
			}
			defer screen.Close()
			_, err = screen.WriteString("muster fm\t-rec\tod\t\nexit\n")
			must(t, err)
			shown, _ := io.ReadAll(screen) // a terminal's end reads as an error
			require.NoError(t, cmd.Wait(), "%q", shown)
			text, err := os.ReadFile(filepath.Join(home, "odd: $(name).hcl"))
			must(t, err)
			require.Equal(t, "a = 1\n", string(text), "%q", shown)
		})
	}
}

func TestCertificatesFromTheTLSCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tls := func(args ...string) (string, error) {
		cmd := exec.Command(binary, append([]string{"tls"}, args...)...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	files := func(role string) *api.TLSConfig {
		output, err := tls("cert", "create", "-"+role)
		require.NoError(t, err, output)
		stem := filepath.Join(dir, "global-"+role+"-nomad")
		info, err := os.Stat(stem + "-key.pem")
		must(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
		return &api.TLSConfig{CACert: filepath.Join(dir, "nomad-agent-ca.pem"), ClientCert: stem + ".pem", ClientKey: stem + "-key.pem"}
	}
	_, err := tls("ca", "create", "-name-constraint")
	must(t, err)
	output, _ := tls("ca", "create")
	require.Equal(t, "nomad-agent-ca.pem already exists\n", output)
	output, _ = tls("cert", "create", "-server", "-additional-dnsname=example.com")
	require.Contains(t, output, "no agent would accept the certificate")

	operator := files("cli")
	server := startWithTLS(t, serverAlone, files("server"), operator)
	startWithTLS(t, nodeOf(server), files("client"), operator).runsAJob()
	output, _ = tls("cert", "info", "global-server-nomad.pem")
	require.Contains(t, output, "[server.global.nomad localhost]")
}

// After "setup vault" a task reads its own job's secrets, and no other's.
func TestSetupVault(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	a := startAgent(t, v.block(""), "-dev")
	setup := func(flags ...string) string {
		cmd := a.command("y\n", append([]string{"setup", "vault"}, flags...)...)
		cmd.Env = append(cmd.Env, "VAULT_ADDR="+v.Address(), "VAULT_TOKEN=root")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	require.NotContains(t, setup(), "Kept")
	require.NotContains(t, setup("-y"), "Made")
	for _, job := range []string{"work", "other"} {
		v.write("secret/data/default/"+job+"/db", vaultData{"data": vaultData{"password": job + "-password"}})
	}
	script := fmt.Sprintf("for job in other work; do %s kv get -address=%s -field=password secret/default/$job/db; done", installed(t, "vault"), v.Address())
	must(t, a.command(fmt.Sprintf(`job "work" {
		type = "batch"
		group "g" {
			task "t" {
				driver = "raw_exec"
				vault {}
				config {
					command = "sh"
					args    = ["-c", %q]
				}
			}
		}
	}`, script), "job", "run", "-detach", "-").Run())
	a.await("work-password", "alloc", "logs", "-job", "work")

	setup("-destroy")
	mounts, err := v.Sys().ListAuth()
	must(t, err)
	require.NotContains(t, mounts, "jwt-nomad/")
}
