package node

import (
	"context"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
)

// Isolates reports whether a driver keeps its tasks from the rest of the machine.
func (n *Node) Isolates(name string) bool {
	_, isolates := n.host.Drivers[name].(driver.Isolator)
	return isolates
}

// Exec runs a user's command beside a task, and returns its exit code. The log
// names the accessor of the user's token, and leaves out the arguments, which may hold secrets.
func (n *Node) Exec(ctx context.Context, alloc model.ID, task string, command driver.Command, accessor model.ID) (int, error) {
	a, err := n.find(alloc)
	if err != nil {
		return 0, err
	}
	// Close waits for it, so that no command outlives the agent.
	n.mu.Lock()
	if n.ctx.Err() != nil {
		n.mu.Unlock()
		return 0, errShuttingDown
	}
	n.wg.Add(1)
	n.mu.Unlock()
	defer n.wg.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()

	logger := n.logger.With("alloc", alloc, "task", task, "program", command.Args[0], "accessor", accessor)
	logger.Info("running a user's command", "tty", command.Terminal != nil)
	code, err := a.Exec(ctx, task, command)
	if err != nil {
		logger.Info("a user's command did not finish", "error", err)
	} else {
		logger.Info("a user's command has ended", "exit_code", code)
	}
	return code, err
}
