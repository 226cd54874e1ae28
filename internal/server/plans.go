package server

import (
	"context"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/store"
)

// A planLog times the scheduler's writes, and counts those that are on their way.
type planLog struct {
	store.Writer
	inFlight *atomic.Int64
}

func (l planLog) Write(ctx context.Context, plan store.Command) (uint64, error) {
	l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	defer metrics.MeasureSince([]string{"nomad", "plan", "submit"}, time.Now())
	return l.Writer.Write(ctx, plan)
}
