package keyring

import (
	"context"
	"log/slog"
	"time"

	"github.com/muster/muster/internal/model"
)

const firstRetry, longestRetry = 250 * time.Millisecond, 15 * time.Second

// A backoff paces work that depends on a provider, and tells the operator how it goes.
type backoff struct {
	logger             *slog.Logger
	failing, recovered string
	pause              time.Duration
}

// after takes the result of an attempt, and returns when to make the next, or 0 if it succeeded.
func (b *backoff) after(ctx context.Context, err error) model.Instant {
	if ctx.Err() != nil {
		return 0
	}
	if err == nil {
		if b.pause != 0 {
			b.logger.Info(b.recovered)
		}
		b.pause = 0
		return 0
	}
	b.pause = min(max(2*b.pause, firstRetry), longestRetry)
	b.logger.Warn(b.failing, "error", err, "retry", b.pause)
	return model.Now().Add(b.pause)
}
