package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tardy context has yet to pass its end on to those made from it.
type tardy struct{ context.Context }

func (tardy) Value(any) any                { return nil }
func (tardy) AfterFunc(func()) func() bool { return func() bool { return true } }

func TestTheAgentsEndIsNotTakenForTheTasks(t *testing.T) {
	agent, stop := context.WithCancel(t.Context())
	var finished, running Scope
	finished.open(tardy{agent})
	running.open(tardy{agent})

	finished.close()
	stop()
	running.close()
	require.True(t, finished.Ended())
	require.False(t, running.Ended(), "its hooks would take away its network and its leases")
}
