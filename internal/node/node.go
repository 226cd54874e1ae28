// Package node runs the allocations that the servers assign to one machine.
package node

import (
	"context"
	"errors"
	"os"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
)

// A Node is the part of an agent that runs tasks.
type Node struct{}

// A LogQuery selects part of a task's log.
type LogQuery struct {
	Alloc           model.ID
	Task, Stream    string
	Follow, FromEnd bool
	Offset          int64
}

// Start restores the node's state and links it to its servers.
func Start(config Config) (*Node, error) { return nil, errors.ErrUnsupported }

// Close ends the node.
func (n *Node) Close() error { return errors.ErrUnsupported }

// ID names the node.
func (n *Node) ID() model.ID { return model.ID{} }

// Link is the node's link to its servers.
func (n *Node) Link() *nodelink.Client { return nil }

// NumAllocs counts the allocations that the node holds.
func (n *Node) NumAllocs() int { return 0 }

// Logs streams a task's log.
func (n *Node) Logs(ctx context.Context, q LogQuery, emit func(file string, offset int64, data []byte) error) error {
	return errors.ErrUnsupported
}

// Files opens an allocation's folder for reading.
func (n *Node) Files(alloc model.ID) (*os.Root, error) { return nil, errors.ErrUnsupported }
