package audit

import (
	"io"
	"log/slog"
	"sync"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// maxOwed bounds the lines that wait for a broken file to recover.
const maxOwed = 16 << 20

// A sink writes lines in batches, so that requests which arrive during one sync share the next.
type sink struct {
	to     io.Writer
	logger *slog.Logger

	gathering sync.Mutex
	next      *batch

	writing sync.Mutex
	owed    []byte // lines about what has happened, which could not be written
	broken  bool
}

type batch struct {
	lines, facts []byte // the facts are those of the lines that are true even if this fails
	written      bool
	err          error
}

// write returns once the line, which may be empty, and all that is owed are written.
// A fact is kept for the next try if that fails.
func (s *sink) write(line []byte, fact bool) error {
	s.gathering.Lock()
	if s.next == nil {
		s.next = new(batch)
	}
	b := s.next
	if b.lines = append(b.lines, line...); fact {
		b.facts = append(b.facts, line...)
	}
	s.gathering.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	if !b.written {
		s.gathering.Lock()
		s.next = nil
		s.gathering.Unlock()
		b.written, b.err = true, s.flush(b)
	}
	return b.err
}

func (s *sink) flush(b *batch) error {
	if len(s.owed)+len(b.lines) == 0 {
		return nil
	}
	_, err := s.to.Write(append(s.owed, b.lines...))
	switch {
	case err != nil && !s.broken:
		s.logger.Error("cannot write the audit log", "error", err)
	case err == nil && s.broken:
		s.logger.Info("the audit log can be written again")
	}
	if s.broken = err != nil; !s.broken {
		s.owed = nil
		return nil
	}
	if metrics.IncrCounter([]string{"audit", "failures"}, 1); len(s.owed) < maxOwed {
		s.owed = append(s.owed, b.facts...)
	}
	return err
}
