package cluster

import (
	"context"
	"sync"

	"github.com/muster/muster/internal/store"
)

// A Switch turns one of a server's controllers off and on. It starts on.
type Switch struct {
	mu     sync.Mutex
	off    bool
	turned func() // ends the present run or wait
}

// On reports whether the controller runs while the server leads.
func (s *Switch) On() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.off
}

// Set turns the switch.
func (s *Switch) Set(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.off == on && s.turned != nil {
		s.turned()
	}
	s.off = !on
}

// Governing returns a controller that runs the given one only while the switch is on.
func (s *Switch) Governing(control Controller) Controller {
	return func(term context.Context, log store.Writer) error {
		for term.Err() == nil {
			ctx, stop := context.WithCancel(term)
			s.mu.Lock()
			s.turned = stop
			on := !s.off
			s.mu.Unlock()
			if on {
				if err := control(ctx, log); err != nil && ctx.Err() == nil {
					stop()
					return err
				}
			}
			<-ctx.Done()
		}
		return nil
	}
}
