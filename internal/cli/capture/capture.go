// Package capture records what agents say over a time, for the debug commands.
package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/retry"
)

// An Item is one file of a capture.
type Item struct {
	Name  string // its path within the capture
	Fetch func(context.Context, io.Writer) error
	Later bool // whether it waits for the others in its list
}

// A Series is fetched at the start and after each interval, each time into a numbered folder.
type Series struct {
	Folder   string
	Interval time.Duration
	Items    []Item
}

// A Plan says what to record.
type Plan struct {
	Duration time.Duration
	Once     []Item
	Series   []Series
	Streams  []Item // which last until the end

	Folder  string // to make
	Archive bool   // whether to leave Folder.tar.gz in its place
}

// patience is how long an answer may take beyond the end. An agent that hangs is often why a capture is made.
const patience = 10 * time.Second

// Stamp is the time, as it is in the name of a capture.
func Stamp() string { return time.Now().UTC().Format("2006-01-02-150405Z") }

// Run records until the duration has passed or the user interrupts it. What cannot be fetched is noted, and the rest goes on.
func (p Plan) Run(c *command.Call) error {
	if p.Duration <= 0 || slices.ContainsFunc(p.Series, func(s Series) bool { return s.Interval <= 0 }) {
		return errors.New("the duration and the intervals must be more than zero")
	}
	result := p.Folder
	if p.Archive {
		result += ".tar.gz"
	}
	if _, err := os.Lstat(result); err == nil {
		return fmt.Errorf("%s already exists", result)
	}
	if err := os.Mkdir(p.Folder, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(p.Folder)
	if err != nil {
		return err
	}
	defer root.Close()
	ctx, release := command.UntilInterrupted()
	defer release()
	c.Err.Linef("Recording for %v. Ctrl-C ends that early, and keeps what there is.", p.Duration)
	if failures := (&recorder{root: root}).record(ctx, p); len(failures) > 0 {
		c.Warn(fmt.Sprintf("errors.txt lists what could not be read (%d in all), such as %s", len(failures), failures[0]))
		if err := root.WriteFile("errors.txt", []byte(strings.Join(failures, "\n")+"\n"), 0o600); err != nil {
			return err
		}
	}
	if !p.Archive {
		c.Out.Linef("Created debug directory: %s", result)
		return nil
	}
	if err := pack(p.Folder, result); err != nil {
		return fmt.Errorf("%w; the files are still in %s", err, p.Folder)
	}
	c.Out.Linef("Created debug archive: %s", result)
	return os.RemoveAll(p.Folder)
}

type recorder struct {
	root     *os.Root
	mu       sync.Mutex
	failures []string
}

func (r *recorder) record(interrupted context.Context, p Plan) (failures []string) {
	running, stop := context.WithTimeout(interrupted, p.Duration)
	defer stop()
	answers, giveUp := context.WithTimeout(interrupted, p.Duration+patience)
	defer giveUp()
	var all sync.WaitGroup
	all.Go(func() { r.fetchAll(answers, interrupted, "", p.Once) })
	all.Go(func() { r.fetchAll(running, running, "", p.Streams) })
	for _, series := range p.Series {
		all.Go(func() {
			began := time.Now()
			for round, due := 0, time.Duration(0); due < p.Duration && retry.Sleep(running, due-time.Since(began)); round, due = round+1, due+series.Interval {
				r.fetchAll(answers, interrupted, fmt.Sprintf("%s/%04d", series.Folder, round), series.Items)
			}
		})
	}
	all.Wait()
	slices.Sort(r.failures)
	return r.failures
}

// fetchAll fetches side by side. It is no failure to be cut short once expected has ended.
func (r *recorder) fetchAll(ctx, expected context.Context, folder string, items []Item) {
	for _, later := range []bool{false, true} {
		var all sync.WaitGroup
		for _, item := range items {
			if item.Later != later {
				continue
			}
			all.Go(func() {
				name := path.Join(folder, item.Name)
				if err := r.fetch(ctx, name, item); err != nil && expected.Err() == nil {
					r.mu.Lock()
					defer r.mu.Unlock()
					r.failures = append(r.failures, name+": "+strings.Join(strings.Fields(err.Error()), " "))
				}
			})
		}
		all.Wait()
	}
}

func (r *recorder) fetch(ctx context.Context, name string, item Item) error {
	if err := r.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := r.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = item.Fetch(ctx, file)
	if size, _ := file.Seek(0, io.SeekCurrent); size == 0 && err != nil && ctx.Err() == nil {
		_ = r.root.Remove(name) // an empty file would pass for an answer
	}
	return errors.Join(err, file.Close())
}
