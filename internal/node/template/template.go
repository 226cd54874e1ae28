package template

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-envparse"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/textfile"
)

// A template is one block of a task's, and how far it has got.
type template struct {
	*model.Template
	evaluation
	record
	place allocdir.Place
	vars  map[string]string // that it gives the task
	held  *heldOutput
	// unsure means that an earlier agent left too little, so it has to be run whatever it reads.
	unsure bool
	// retained means that the task is to start with the file of its last run.
	retained bool
}

// A record is what a later agent needs to know of a template. Its field names are a stored format.
type record struct {
	Queries        []render.Query
	Inputs, Output digest // of the file as written
	Owed           bool   // the task has yet to be told that it changed
}

// A heldOutput waits for its template's answers to stop changing.
type heldOutput struct {
	text       []byte
	inputs     digest
	since, due time.Time
}

func (t *template) written() bool { return t.Output != digest{} }

// finished reports whether the file is to stay as it is.
func (t *template) finished() bool {
	return t.written() && !t.unsure && t.held == nil && (t.Once || len(t.queries) == 0)
}

// blame names the template in an error.
func (t *template) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the template for %s failed: %w", t.DestPath, err)
}

func (t *template) request(s *runner.Scope, denied []string) (request render.Request, err error) {
	text := []byte(t.EmbeddedTmpl)
	if len(text) == 0 {
		text, err = t.source(s)
	}
	return render.Request{
		Text: string(text), LeftDelim: t.LeftDelim, RightDelim: t.RightDelim, ErrorOnMissingKey: t.ErrMissingKey, Denied: denied,
	}, err
}

// source keeps a copy of the first reading, since the task, or the template itself, may replace the file.
func (t *template) source(s *runner.Scope) ([]byte, error) {
	task, kept := s.Task().Name, fmt.Sprintf("template-%x", sha256.Sum256([]byte(t.DestPath)))
	if text, err := s.Dir.ReadPrivate(task, kept); err == nil {
		return text, nil
	}
	text, err := readFile(s, t.SourcePath)
	if err == nil && (bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))) {
		text, err = textfile.Decode(text) // in UTF-16 no delimiter would be found; any other text is left as it is
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read its source: %w", err)
	}
	return text, s.Dir.WritePrivate(task, kept, text)
}

// parseEnv returns the variables in an output, if the template is for the environment.
func (t *template) parseEnv(text []byte) (vars map[string]string, err error) {
	if !t.Envvars {
		return nil, nil
	}
	if text, err = textfile.Decode(text); err == nil {
		vars, err = envparse.Parse(bytes.NewReader(text))
	}
	if err != nil {
		return nil, fmt.Errorf("its text is not lines of NAME=value: %w", err)
	}
	return vars, nil
}

func (t *template) write(text []byte, owner *syscall.Credential) error {
	mode, err := strconv.ParseUint(cmp.Or(t.Perms, "0644"), 8, 12)
	if err != nil {
		return err
	}
	given := func(id *int) bool { return id != nil && *id >= 0 }
	if given(t.UID) || given(t.GID) {
		chosen := *cmp.Or(owner, &syscall.Credential{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())})
		if given(t.UID) {
			chosen.Uid = uint32(*t.UID)
		}
		if given(t.GID) {
			chosen.Gid = uint32(*t.GID)
		}
		owner = &chosen
	}
	return t.place.Write(text, fs.FileMode(mode).Perm(), owner)
}

// wait is how long the answers must be quiet before a change is written, and how long it is held at most.
func (t *template) wait(s Settings) (quiet, longest time.Duration) {
	quiet, longest = s.WaitMin, s.WaitMax
	if t.Wait != nil && t.Wait.Min != nil {
		quiet, longest = max(*t.Wait.Min, s.BoundMin), 0
	}
	if t.Wait != nil && t.Wait.Max != nil {
		longest = *t.Wait.Max
	}
	if longest = cmp.Or(longest, 4*quiet); t.Wait != nil && s.BoundMax > 0 {
		longest = min(longest, s.BoundMax)
	}
	return min(quiet, longest), longest
}
