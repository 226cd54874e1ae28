package scheduler

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSmallJobsTakeTurnsWithLargeOnesOfTheirPriority(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		"job urgent count=100 priority=60", "job large1 count=100", "job large2 count=100", "job medium count=20",
		"job small1 count=2", "job small2 count=2", "job small3 count=2", "job humble count=2 priority=40",
	} {
		require.NoError(t, w.act(strings.Fields(line)))
	}
	var order []string
	for w.plan() {
		order = append(order, w.inFlight[len(order)].Job.JobID)
	}
	require.Equal(t, strings.Fields("urgent small1 large1 small2 large2 medium small3 humble"), order)
}
