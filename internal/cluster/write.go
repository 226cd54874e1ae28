package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/store"
)

const (
	// maxEntry is for the rare job that is larger than the 512 KiB that other entries keep under.
	maxEntry = 16 << 20
	// budget is how many bytes of one class may be on their way into the log.
	budget = 2 << 20
	// minCharge bounds the number of entries on their way as well.
	minCharge = budget / 256
	// allWrites is more than can be on their way at once.
	allWrites = 1 << 30
)

type budgets [store.Classes]*semaphore.Weighted

func newBudgets() (b budgets) {
	for class := range b {
		b[class] = semaphore.NewWeighted(budget)
	}
	return b
}

// acquire waits for room. Only operators give up, since the other classes pace themselves by this wait.
func (b *budgets) acquire(ctx context.Context, class store.Class, charge int64) error {
	if b[class].TryAcquire(charge) {
		return nil
	}
	waiting := ctx
	if class == store.Operator {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, overload.Patience)
		defer cancel()
	}
	err := b[class].Acquire(waiting, charge)
	if err != nil && ctx.Err() == nil {
		return overload.Shed("log", "too many writes are waiting")
	}
	return err
}

// Write returns once the command is durable and applied, with its index or its refusal.
func (c *Cluster) Write(ctx context.Context, command store.Command) (uint64, error) {
	return c.write(ctx, store.NewEntry(command))
}

func (c *Cluster) write(ctx context.Context, entry store.Entry) (uint64, error) {
	if err := c.requireFormat(ctx, store.LevelOf(entry.Command)); err != nil {
		return 0, err
	}
	data, err := entry.Encode()
	if err != nil {
		return 0, err
	}
	if len(data) > maxEntry {
		return 0, model.Invalidf("a write of %d bytes is over the limit of %d", len(data), maxEntry)
	}
	class, charge := store.ClassOf(entry.Command), min(max(int64(len(data)), minCharge), budget)
	if err := c.budgets.acquire(ctx, class, charge); err != nil {
		return 0, err
	}
	defer c.budgets[class].Release(charge)

	if err := c.writing.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer c.writing.Release(1)
	future := c.raft.Apply(data, 0)
	switch err := unapplied(c.await(future)); {
	case err == nil:
	case c.Fault() != nil:
		return 0, c.Fault()
	case errors.Is(err, ErrNoLeader):
		return 0, err
	default:
		return 0, fmt.Errorf("the write may or may not have been stored: %w", err)
	}
	result := future.Response().(outcome)
	if result.refusal != nil {
		return 0, result.refusal
	}
	// What applied is a decoded copy, as on every other server.
	reflect.ValueOf(entry.Command).Elem().Set(reflect.ValueOf(result.command).Elem())
	return future.Index(), nil
}

// await waits for a future, which Raft may never answer if it is queued at shutdown.
func (c *Cluster) await(future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	select {
	case err := <-answer:
		return err
	case <-c.alive.Done():
		return raft.ErrRaftShutdown
	}
}
