// Package artifact downloads a task's files over HTTP, git or S3, and unpacks them in its folder.
//
// Everything arrives in a folder of the node's own first. Only what has passed
// its checksum is put in the task's, and always through an os.Root.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
)

// Settings are the operator's. A limit of 0 is none.
type Settings struct {
	HTTPTimeout, GitTimeout, S3Timeout time.Duration
	MaxSize, MaxUnpackedSize           uint64
	MaxFiles                           int
	CacheSize                          uint64 // 0 keeps nothing
	// Environment names the agent's variables that git and S3 may use.
	Environment []string
}

// A Fetcher gets the artifacts of one node's tasks.
type Fetcher struct {
	Settings
	cache *cache
}

// New touches the folder only once there is something to download.
func New(settings Settings, dir string) *Fetcher {
	return &Fetcher{settings, newCache(dir, settings.CacheSize)}
}

// doneFile, in the task's private folder, counts the artifacts that are in place.
const doneFile = "artifacts"

// Hook gets the artifacts that a task does not have yet, in order, since a later one may replace an earlier one's files.
func (f *Fetcher) Hook(ctx context.Context, s *runner.Scope) error {
	task := s.Task()
	if len(task.Artifacts) == 0 || s.Resumed() {
		return nil
	}
	text, _ := s.Dir.ReadPrivate(task.Name, doneFile)
	done, _ := strconv.ParseUint(string(text), 10, 31)
	if int(done) < len(task.Artifacts) {
		s.Note("Downloading Artifacts", "Client is downloading artifacts")
	}
	for i := int(done); i < len(task.Artifacts); i++ {
		if err := f.give(ctx, s, &task.Artifacts[i]); err != nil {
			return err
		}
		if err := s.Dir.WritePrivate(task.Name, doneFile, []byte(strconv.Itoa(i+1))); err != nil {
			return fmt.Errorf("cannot record an artifact: %w", err)
		}
	}
	return nil
}

func (f *Fetcher) give(ctx context.Context, s *runner.Scope, spec *model.Artifact) error {
	env, err := s.OwnEnv()
	if err != nil {
		return err
	}
	from, err := parse(spec, env.Text)
	if err != nil {
		return fmt.Errorf("the artifact for %s has a bad source: %w", spec.RelativeDest, err)
	}
	place, err := s.Locate(spec.RelativeDest)
	if err != nil {
		return fmt.Errorf("an artifact has a bad destination: %w", err)
	}
	root, err := place.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	to := &target{root: root, name: place.Name}
	if spec.Chown {
		to.owner = s.Owner
	}
	if err = f.fetch(ctx, from, to); err == nil {
		return nil
	}
	told := errors.New(env.Redact(from.redact(fmt.Sprintf("cannot get the artifact %s: %v", from, err))))
	if errors.As(err, new(refusal)) {
		return told
	}
	return driver.Transient{Err: told}
}

// A refusal is a failure that another try would not mend.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }
