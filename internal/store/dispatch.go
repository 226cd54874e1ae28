package store

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

var _ = command[*DispatchJob]("job.dispatch", Operator)

type dispatchKey struct {
	parent model.JobKey
	token  string
}

var dispatchedByToken = table.Where(Jobs, func(j *model.Job) (dispatchKey, bool) {
	parent, _ := j.Parent()
	return dispatchKey{parent, j.DispatchIdempotencyToken}, j.DispatchIdempotencyToken != ""
}, func(a, b dispatchKey) int { return cmp.Or(a.parent.Compare(b.parent), cmp.Compare(a.token, b.token)) })

// DispatchJob makes a child of a parameterized job, unless it has one with the same token.
type DispatchJob struct {
	Job      model.JobKey
	Payload  []byte            `msg:",omitempty"`
	Meta     map[string]string `msg:",omitempty"`
	Token    string            `msg:",omitempty"`
	IDPrefix string            `msg:",omitempty"`
	Priority int               `msg:",omitempty"`

	Child   *model.Job `msg:"-"`
	Outcome JobOutcome `msg:"-"` // empty if the child was there before
}

func (c *DispatchJob) apply(tx *Tx) error {
	parent := Jobs.Get(tx, c.Job)
	switch {
	case parent == nil:
		return model.NotFoundf("parameterized job not found")
	case !parent.IsParameterized():
		return model.Invalidf("Specified job %q is not a parameterized job", parent.ID)
	case parent.Stop:
		return model.Conflictf("Specified job %q is stopped", parent.ID)
	}
	if err := cmp.Or(Admit(tx, &parent.JobSpec), parent.ParameterizedJob.Admit(c.Payload, c.Meta)); err != nil {
		return err
	}
	if c.Child = dispatchedByToken.First(tx, dispatchKey{c.Job, c.Token}); c.Child != nil {
		return nil
	}
	prefix := "dispatch"
	if c.IDPrefix != "" {
		prefix += "-" + c.IDPrefix
	}
	spec := freeChild(tx, parent, func(int64) string {
		return fmt.Sprintf("%s-%d-%s", prefix, tx.Now.Time().Unix(), tx.NewID().Short())
	})
	spec.Dispatched, spec.DispatchIdempotencyToken, spec.Payload = true, c.Token, c.Payload
	spec.Priority = cmp.Or(c.Priority, spec.Priority)
	if len(c.Meta) > 0 {
		spec.Meta = map[string]string{}
		maps.Copy(spec.Meta, parent.Meta)
		maps.Copy(spec.Meta, c.Meta)
	}
	c.Child = addVersion(tx, nil, spec, nil)
	awaitDependencies(tx, nil, c.Child)
	c.Outcome = evaluate(tx, c.Child.JobVersion, model.JobRegistered, 0)
	return nil
}

// freeChild returns a child under the first of the suffixes that no job has.
func freeChild(tx *Tx, parent *model.Job, suffix func(attempt int64) string) model.JobSpec {
	for attempt := int64(0); ; attempt++ {
		if child := parent.Child(suffix(attempt)); Jobs.Get(tx, child.Key()) == nil {
			return child
		}
	}
}
