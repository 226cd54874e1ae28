// Package migrate brings an allocation the ephemeral disk that its predecessor left on another node.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

// attempts is how often a transfer is tried from a node that the servers count as up. Its
// pauses add up to over a minute, in which that node's agent can restart or be found down.
const attempts = 12

// Hook holds a group back until its predecessor has stopped and that one's data is here. If the data
// cannot be had, an event says why and the group starts without it.
func Hook(servers *api.Client) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		alloc := s.Alloc()
		if !alloc.TaskGroup().EphemeralDisk.Migrate || alloc.Previous.IsZero() || s.Resumed() {
			return nil
		}
		m := migration{s, servers.Raw(), "/v1/internal/alloc/" + alloc.ID.String()}
		for tried, pauses := 1, retry.Pauses(); ; tried++ {
			from, err := m.awaitPredecessor(ctx)
			if err != nil || from.ID.IsZero() || slices.Contains(s.Inherited(), from.ID) {
				return err
			}
			if from.Lost == "" {
				if tried == 1 {
					m.note("Migrating the data of allocation %s from node %s", from.ID.Short(), from.NodeName)
				}
				if from.Lost, err = m.fetch(ctx); err == nil && from.Lost == "" {
					return nil
				}
			}
			if err != nil && tried == attempts && ctx.Err() == nil {
				from.Lost = err.Error()
			}
			if from.Lost != "" {
				m.note("Starting without the data of allocation %s: %s", from.ID.Short(), from.Lost)
				return nil
			}
			if !retry.Sleep(ctx, pauses.NextBackOff()) {
				return ctx.Err()
			}
		}
	}
}

type migration struct {
	*runner.Scope
	servers *api.Raw
	path    string
}

func (m migration) note(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	m.Note("Task Setup", message, "message", message)
}

// awaitPredecessor returns once the predecessor has stopped, or will not. It outwaits the servers' absence.
func (m migration) awaitPredecessor(ctx context.Context) (from model.Predecessor, _ error) {
	query := new(api.QueryOptions).WithContext(ctx)
	for noted := false; ; {
		err := retry.Do(ctx, func() error {
			meta, err := m.servers.Query(m.path+"/predecessor", &from, query)
			if err == nil {
				query.WaitIndex = meta.LastIndex
			}
			return err
		}, func(err error) {
			m.note("Waiting for the servers to say where the previous allocation's data is: %v", err)
		})
		if err != nil || from.ID.IsZero() || from.Stopped || from.Lost != "" || slices.Contains(m.Inherited(), from.ID) {
			return from, err
		}
		if !noted {
			noted = true
			m.note("Waiting for the previous allocation, %s on node %s, to stop", from.ID.Short(), from.NodeName)
		}
	}
}

// fetch unpacks beside the folders and then moves all into place, so that no task finds a part of the data.
// It says why the data is lost, or fails in a way that another try might mend.
func (m migration) fetch(ctx context.Context) (lost string, _ error) {
	archive, err := m.servers.Response(m.path+"/inheritance", new(api.QueryOptions).WithContext(ctx))
	if refusal, ok := errors.AsType[api.UnexpectedResponseError](err); ok && refusal.StatusCode() == http.StatusNotFound {
		return strings.TrimSpace(refusal.Body()), nil
	} else if err != nil {
		return "", err
	}
	defer archive.Close()
	landing := allocdir.Dir(m.Dir.Path(allocdir.Shared, "inbound"))
	if err := landing.Remove(); err != nil { // an earlier agent's
		return "", err
	}
	var tasks []string
	for _, task := range m.Alloc().TaskGroup().Tasks {
		tasks = append(tasks, task.Name)
	}
	size, err := Unpack(archive, landing)
	if err == nil {
		err = m.Dir.Inherit(landing, tasks)
	}
	if err = errors.Join(err, landing.Remove(), flush(string(m.Dir))); err == nil {
		m.note("Migrated %s of data", humanize.IBytes(uint64(size)))
	}
	return "", err
}
