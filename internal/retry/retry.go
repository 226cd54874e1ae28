// Package retry waits: for another try at what failed, or for a time.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Pauses returns waits that grow from 100 ms to about 30 s. They are random, so that many callers do not return in step.
func Pauses() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(30*time.Second), backoff.WithMaxElapsedTime(0))
}

// Do tries until it succeeds, fails with a Final error, or the context ends.
// Troubled hears of the first failure only, so that an outage is one message.
func Do(ctx context.Context, try func() error, troubled func(error)) error {
	told := false
	return backoff.RetryNotify(try, backoff.WithContext(Pauses(), ctx), func(err error, _ time.Duration) {
		if !told {
			told = true
			troubled(err)
		}
	})
}

// Final marks an error that another try would not mend.
func Final(err error) error { return backoff.Permanent(err) }

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
