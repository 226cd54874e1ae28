package template

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/node/template/render"
)

const (
	recordsFile = "templates.json"
	envSource   = "template"
	// retryInterval follows a failure that new answers are not needed to mend, such as a full disk.
	retryInterval = 5 * time.Second
)

// A keeper has all of one task's templates.
type keeper struct {
	*reader
	templates []*template
	changes
	turns
}

// load finds the templates' places. A running task's templates carry on from their records and files, with no server's help.
func (k *keeper) load() error {
	s, specs := k.scope, k.scope.Task().Templates
	var records, earlier map[string]record
	if s.Resumed() {
		s.Recall(recordsFile, &records)
	} else if s.HasRun() {
		s.Recall(recordsFile, &earlier)
	}
	for i := range specs {
		t := &template{Template: &specs[i], record: records[specs[i].DestPath]}
		var err error
		if t.place, err = s.Locate(t.DestPath); err != nil {
			return t.blame(err)
		}
		t.queries, t.tried = t.Queries, t.Inputs
		if _, recorded := records[t.DestPath]; s.Resumed() && (t.Envvars || !recorded) {
			text, err := t.place.Read(render.MaxText)
			if err == nil {
				t.vars, err = t.parseEnv(text)
			}
			if err != nil { // the task has removed it
				t.queries, t.tried = nil, digest{}
			}
			if t.unsure = err != nil || !recorded; !recorded {
				t.Output = sha256.Sum256(text)
			}
		}
		if last, ok := earlier[t.DestPath]; ok && t.rolls() {
			t.retain(last)
		}
		k.templates = append(k.templates, t)
	}
	k.setEnv()
	return nil
}

func (k *keeper) save() {
	records := map[string]record{}
	for _, t := range k.templates {
		t.Queries = t.queries
		records[t.DestPath] = t.record
	}
	k.scope.Remember(recordsFile, records)
}

func (k *keeper) setEnv() {
	vars := map[string]string{}
	for _, t := range k.templates {
		maps.Copy(vars, t.vars)
	}
	k.scope.SetEnv(envSource, vars)
}

// prune leaves the watches that no template needs. The leases of a finished one are still renewed.
func (k *keeper) prune() {
	needed := map[render.Query]bool{}
	for _, t := range k.templates {
		if t.finished() {
			t.queries = slices.DeleteFunc(slices.Clone(t.queries), func(q render.Query) bool { return q.Source != render.Vault })
			k.answers(t.queries)
		}
		for _, query := range t.queries {
			needed[query] = true
		}
	}
	k.follow(needed)
}

// settled reports whether there will never be more to do.
func (k *keeper) settled() bool {
	k.prune()
	return !slices.ContainsFunc(k.templates, func(t *template) bool { return !t.finished() || t.Owed || len(t.queries) > 0 })
}

func (k *keeper) evaluate(ctx context.Context, t *template) (output []byte, made bool, err error) {
	if t.finished() {
		return nil, false, nil
	}
	return k.reader.evaluate(ctx, &t.evaluation, func() (render.Request, error) {
		return t.request(k.scope, k.engine.settings.FunctionDenylist)
	})
}

// renderAll returns when every template has its file.
func (k *keeper) renderAll(ctx context.Context) error {
	return k.await(ctx, func() (incomplete []*evaluation, _ error) {
		for _, t := range k.templates {
			if t.retained {
				continue
			}
			output, made, err := k.evaluate(ctx, t)
			if made {
				err = k.write(t, output, t.tried)
			}
			if err != nil {
				return nil, t.blame(err)
			}
			if !t.written() {
				incomplete = append(incomplete, &t.evaluation)
			}
		}
		if k.prune(); incomplete == nil {
			k.save()
		}
		return incomplete, nil
	})
}

func (k *keeper) write(t *template, output []byte, inputs digest) error {
	vars, err := t.parseEnv(output)
	if err == nil {
		err = t.write(output, k.scope.Owner)
	}
	if err == nil {
		t.vars, t.Inputs, t.Output = vars, inputs, sha256.Sum256(output)
		k.setEnv()
	}
	return err
}

// keep follows the answers until the task ends. A template that breaks leaves its last file, and the task, as they are.
func (k *keeper) keep(ctx context.Context) {
	rolls := slices.ContainsFunc(k.templates, (*template).rolls)
	for ctx.Err() == nil {
		var alarm alarm
		var incomplete []*evaluation
		for _, t := range k.templates {
			if err := k.refresh(ctx, t, &alarm); ctx.Err() == nil {
				k.complain(t, err, &alarm)
			}
			incomplete = append(incomplete, &t.evaluation)
		}
		k.tellMissing(incomplete, false)
		var turn <-chan struct{}
		if rolls {
			k.roll(&alarm)
		}
		started := k.announce(ctx, &alarm)
		if rolls {
			turn = k.endTurn()
		}
		if k.settled() {
			return
		}
		select {
		case <-ctx.Done():
		case <-k.woken:
		case <-started:
		case <-turn:
		case <-alarm.ring():
		}
	}
}

// complain tells of a template's error, if there is one.
func (k *keeper) complain(t *template, err error, alarm *alarm) {
	if err != nil {
		k.tell("Keeping the last file, since " + t.blame(err).Error())
	}
	if driver.IsTransient(err) {
		alarm.set(time.Now().Add(retryInterval))
	}
}

// refresh writes a template's new output once it is due, unless that has to wait for a turn.
func (k *keeper) refresh(ctx context.Context, t *template, alarm *alarm) error {
	output, made, err := k.evaluate(ctx, t)
	now := time.Now()
	if made {
		if _, err := t.parseEnv(output); err != nil {
			return err
		}
		t.unsure, k.told = false, ""
	}
	switch {
	case made && sha256.Sum256(output) == t.Output:
		t.held = nil
		if t.Envvars && t.vars == nil {
			t.vars, _ = t.parseEnv(output)
			k.setEnv()
		}
	case made:
		if t.held == nil {
			t.held = &heldOutput{since: now}
		}
		if quiet, longest := t.wait(k.engine.settings); !bytes.Equal(output, t.held.text) || t.held.due.IsZero() {
			t.held.due = now.Add(min(quiet, longest-now.Sub(t.held.since)))
		}
		t.held.text, t.held.inputs = output, t.tried
	}
	if t.held != nil && t.held.due.After(now) {
		alarm.set(t.held.due)
	} else if t.held != nil && !t.rolls() {
		return cmp.Or(k.replace(t), err)
	}
	return err
}

// replace records its intent first. Wherever the agent dies, the next one finishes the file and tells the task.
func (k *keeper) replace(t *template) error {
	before := t.record
	t.record = record{Owed: t.ChangeMode != "noop"}
	k.save()
	err := k.write(t, t.held.text, t.held.inputs)
	if err != nil {
		t.record, err = before, driver.Transient{Err: err}
	} else {
		t.held, k.written = nil, time.Now()
	}
	k.save()
	return err
}

// An alarm is the earliest of the times at which there is something to do.
type alarm struct{ at time.Time }

func (a *alarm) set(at time.Time) {
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
	}
}

func (a *alarm) ring() <-chan time.Time {
	if a.at.IsZero() {
		return nil
	}
	return time.After(time.Until(a.at))
}
