package overload

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestReadsQueueAndAreShedButNotBehindOneThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(usual chan struct{}) { turns = usual }(turns)
		turns = make(chan struct{}, 1) // time stands still for a channel from outside the bubble
		nothing := func() error { return nil }
		computed, read := make(chan struct{}), make(chan struct{})
		go func() {
			_ = Continue(func() error {
				<-computed
				Aside(func() { <-read })
				return nil
			})
		}()
		synctest.Wait()
		require.ErrorIs(t, Compute(nothing), ErrShed)
		close(computed)
		require.NoError(t, Compute(nothing))
		close(read)
		synctest.Wait()
		require.Empty(t, turns)
	})
}
