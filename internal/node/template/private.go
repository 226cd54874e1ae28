package template

import (
	"encoding/json"

	"github.com/muster/muster/internal/node/runner"
)

// store leaves a value in the task's private folder, for a later agent.
func store[T any](s *runner.Scope, name string, value T) {
	text, err := json.Marshal(value)
	if err == nil {
		err = s.Dir.WritePrivate(s.Task().Name, name, text)
	}
	if err != nil {
		s.Logger.Warn("cannot store the state of a task's templates, so a restarted agent may render them anew",
			"alloc", s.Alloc().ID, "task", s.Task().Name, "error", err)
	}
}

// recall reports whether it has found what store left.
func recall[T any](s *runner.Scope, name string, value *T) bool {
	text, err := s.Dir.ReadPrivate(s.Task().Name, name)
	return err == nil && json.Unmarshal(text, value) == nil
}

// forget removes what store left, if it is the task that has ended and not the agent.
func forget(s *runner.Scope, name string) {
	if s.Ended() {
		s.Dir.RemovePrivate(s.Task().Name, name)
	}
}
