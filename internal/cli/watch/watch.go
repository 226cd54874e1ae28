// Package watch follows what changes in an agent, through its HTTP API.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A Query reads something that the API can block on.
type Query[T any] func(*api.QueryOptions) (T, *api.QueryMeta, error)

// Until runs the query now and again after each change, until done accepts a result.
func Until[T any](ctx context.Context, query Query[T], done func(T) bool) (T, error) {
	var index uint64
	for {
		result, meta, err := query((&api.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil || done(result) {
			return result, err
		}
		index = max(meta.LastIndex, 1) // a table never yet written has index 0, which would not block
	}
}

// Scheduled waits until the scheduler has dealt with all that is due for a job, and
// returns the job's evaluations, newest first.
func Scheduled(ctx context.Context, client *api.Client, jobID, namespace string) ([]*api.Evaluation, error) {
	query := func(q *api.QueryOptions) ([]*api.Evaluation, *api.QueryMeta, error) {
		q.Namespace = namespace
		return client.Jobs().Evaluations(jobID, q)
	}
	return Until(ctx, query, func(evals []*api.Evaluation) bool {
		return !slices.ContainsFunc(evals, func(eval *api.Evaluation) bool {
			return eval.Status == api.EvalStatusPending && !eval.WaitUntil.After(time.Now())
		})
	})
}

// Started reports whether a task has run, and so has logs.
func Started(task *api.TaskState) bool { return task.StartedAt.After(time.Unix(0, 0)) }

// Ended reports whether an allocation's node is done with it.
func Ended(alloc *api.AllocationListStub) bool {
	return (&api.Allocation{ClientStatus: alloc.ClientStatus}).ClientTerminalStatus()
}

// A Log is a part of one of a task's two streams.
type Log struct {
	Alloc  *api.Allocation
	Task   string
	Stream string // api.FSLogNameStdout or api.FSLogNameStderr
	Origin string // api.OriginStart or api.OriginEnd
	Offset int64
	Follow bool
	// Warn, if set, is told when files were rotated away before they could be read.
	Warn func(...string)
}

// Copy writes the log to w. After an error, the caller must end ctx to free the request.
func (l Log) Copy(ctx context.Context, client *api.Client, w io.Writer) error {
	query := (&api.QueryOptions{Namespace: l.Alloc.Namespace}).WithContext(ctx)
	frames, failed := client.AllocFS().Logs(l.Alloc, l.Follow, l.Task, l.Stream, l.Origin, l.Offset, ctx.Done(), query)
	var failure error
	last := -1
	for failure == nil || len(frames) > 0 { // what arrived before a failure is still written
		select {
		case failure = <-failed:
		case frame, ok := <-frames:
			if !ok {
				return nil
			}
			if number, err := strconv.Atoi(frame.File[strings.LastIndex(frame.File, ".")+1:]); err == nil {
				if last >= 0 && number > last+1 && l.Warn != nil {
					frame.Data = append([]byte("\n"), frame.Data...) // or two halves would pass for a line
					l.Warn(fmt.Sprintf("part of the %s of %s is missing: %d of its files were rotated away before they were read", l.Stream, l.Task, number-last-1))
				}
				last = number
			}
			if _, err := w.Write(frame.Data); err != nil {
				return err
			}
		}
	}
	if errors.Is(failure, io.ErrUnexpectedEOF) || strings.HasPrefix(failure.Error(), "failed to decode log endpoint") {
		return errors.New("the connection to the allocation's node was lost, or the token has changed or expired")
	}
	return failure
}
