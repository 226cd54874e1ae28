package artifact

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/retry"
)

// fetchRepository clones in the node's own folder, where no task can put a hook or a setting in git's way.
func (f *Fetcher) fetchRepository(ctx context.Context, from *source, to *target) error {
	if _, err := exec.LookPath("git"); err != nil {
		return refusal("this node has no git")
	}
	if err := f.cache.prepare(); err != nil {
		return err
	}
	home, err := os.MkdirTemp(f.cache.drafts, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	env, err := f.gitEnv(from, home)
	if err != nil {
		return err
	}
	steps, err := gitSteps(from)
	if err != nil {
		return err
	}
	clone := filepath.Join(home, "clone")
	if err := os.Mkdir(clone, 0o755); err != nil {
		return err
	}
	cloning, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { stop(f.watchSize(cloning, clone)) })
	for _, args := range steps {
		if err == nil {
			err = runGit(cloning, clone, env, args)
		}
	}
	stop(nil)
	if watching.Wait(); err != nil {
		return err
	}
	return to.receive(ctx, from.mode == "file", walkFolder(clone))
}

// gitSteps lets nothing of the job's be taken for an option.
func gitSteps(from *source) ([][]string, error) {
	address, options := *from.url, from.url.Query()
	address.RawQuery = ""
	ref, depth := options.Get("ref"), options.Get("depth")
	if strings.HasPrefix(ref, "-") || strings.ContainsAny(ref, ": ") {
		return nil, refusef("the option ref, %q, is not a branch, a tag or a commit", ref)
	}
	submodules := []string{"submodule", "update", "--quiet", "--init", "--recursive"}
	if depth == "" || depth == "0" {
		steps := [][]string{{"clone", "--quiet", "--", address.String(), "."}}
		if ref != "" {
			steps = append(steps, []string{"checkout", "--quiet", ref, "--"})
		}
		return append(steps, submodules), nil
	}
	if _, err := strconv.ParseUint(depth, 10, 31); err != nil {
		return nil, refusef("the option depth, %q, is not a number", depth)
	}
	return [][]string{
		{"init", "--quiet"},
		{"remote", "add", "--", "origin", address.String()},
		{"fetch", "--quiet", "--depth=" + depth, "--", "origin", cmp.Or(ref, "HEAD")},
		{"checkout", "--quiet", "FETCH_HEAD", "--"},
		submodules,
	}, nil
}

// gitEnv keeps git from local repositories and helpers, in submodules and redirects too, and from the keys of the agent's user.
func (f *Fetcher) gitEnv(from *source, home string) ([]string, error) {
	key := "none"
	if encoded := from.url.Query().Get("sshkey"); encoded != "" {
		text, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, refusal("the option sshkey is not in base64")
		}
		if err := os.WriteFile(filepath.Join(home, "key"), append(text, '\n'), 0o600); err != nil {
			return nil, err
		}
		key = `"$ARTIFACT_KEY"`
	}
	env := []string{
		"HOME=" + home, "ARTIFACT_KEY=" + filepath.Join(home, "key"), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=http:https:ssh:git",
		"GIT_SSH_COMMAND=ssh -F /dev/null -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityFile=" + key,
	}
	if from.insecure {
		env = append(env, "GIT_SSL_NO_VERIFY=1")
	}
	for _, name := range append(strings.Fields("PATH HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy"), f.Environment...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env, nil
}

func runGit(ctx context.Context, dir string, env, args []string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that its helpers end with it, and ssh finds no terminal
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	_, err := cmd.Output() // which keeps the start and the end of its errors
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("git %s failed: %.400s", args[0], strings.Join(strings.Fields(string(failure.Stderr)), " "))
	}
	return err
}

// watchSize returns an error if a clone outgrows the limit before the context ends.
func (f *Fetcher) watchSize(ctx context.Context, dir string) error {
	for retry.Sleep(ctx, time.Second) {
		var size uint64
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				size += uint64(info.Size())
			}
			return ctx.Err()
		})
		if f.MaxUnpackedSize > 0 && size > f.MaxUnpackedSize {
			return tooLarge(f.MaxUnpackedSize)
		}
	}
	return nil
}

// walkFolder follows no symlink.
func walkFolder(dir string) walk {
	return func(accept func(entry) error) error {
		return filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			e := entry{name: strings.TrimPrefix(name, dir), mode: info.Mode()}
			if e.mode&fs.ModeSymlink != 0 {
				if e.link, err = os.Readlink(name); err != nil {
					return err
				}
			} else if e.mode.IsRegular() {
				file, err := os.Open(name)
				if err != nil {
					return err
				}
				defer file.Close()
				e.body = file
			}
			return accept(e)
		})
	}
}
