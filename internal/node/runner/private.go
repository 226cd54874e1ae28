package runner

import "encoding/json"

// Remember leaves a value in the task's private folder, as JSON, for a later agent.
func (s *Scope) Remember(name string, value any) {
	text, err := json.Marshal(value)
	if err == nil {
		err = s.Dir.WritePrivate(s.Task().Name, name, text)
	}
	if err != nil {
		s.Logger.Warn("cannot store what a task was given, so a restarted agent may replace it",
			"alloc", s.Alloc().ID, "task", s.Task().Name, "file", name, "error", err)
	}
}

// Recall reports whether it has found what Remember left.
func (s *Scope) Recall(name string, into any) bool {
	text, err := s.Dir.ReadPrivate(s.Task().Name, name)
	return err == nil && json.Unmarshal(text, into) == nil
}

// Forget removes what Remember left, if it is the task that has ended and not the agent.
func (s *Scope) Forget(name string) {
	if s.Ended() {
		s.Dir.RemovePrivate(s.Task().Name, name)
	}
}
