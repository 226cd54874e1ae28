package node

import (
	"context"

	"github.com/muster/muster/internal/model"
)

// Restart restarts one of an allocation's tasks, those that are running, or with all even those that have finished.
func (n *Node) Restart(ctx context.Context, alloc model.ID, task string, all bool) error {
	a, err := n.find(alloc)
	if err != nil {
		return err
	}
	return a.Restart(ctx, task, all)
}

// Signal signals one of an allocation's tasks, or without a name those that are running.
func (n *Node) Signal(ctx context.Context, alloc model.ID, task, signal string) error {
	a, err := n.find(alloc)
	if err != nil {
		return err
	}
	return a.Signal(ctx, task, signal)
}
