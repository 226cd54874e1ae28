package docker

import (
	"context"
	"encoding/binary"
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// A log copies a container's output from the engine to the task's files. A nil one copies nothing.
//
// Its place is saved after each write, so an agent that is killed between the two repeats those few lines, and none loses any.
type log struct {
	run     *run
	cursor  *os.File // nil if it cannot be written
	streams [2]stream
	// doubt, if set, reports whether what has come since the last flush is to be thrown away.
	doubt func() bool
}

type stream struct {
	files   logfile.Writer
	place   place
	saved   place // at the last flush
	replay  place // how far the engine has come in repeating what is in the files
	caught  bool  // it has come to the end of that
	pending []byte
}

// A place is in a stream after so many messages of one instant. The parts of a long line share theirs.
type place struct{ Instant, Count int64 }

func (p *place) advance(instant int64) {
	if instant != p.Instant {
		*p = place{Instant: instant}
	}
	p.Count++
}

func (r *run) openLog() *log {
	logs := r.look().Logs
	if logs.Root == "" {
		return nil
	}
	l := &log{run: r}
	var saved [2]place
	if l.cursor, _ = os.OpenFile(r.driver.folder.path(r.id+cursorSuffix), os.O_RDWR|os.O_CREATE, 0o600); l.cursor != nil {
		_ = binary.Read(l.cursor, binary.LittleEndian, &saved) // a new one is empty
	}
	for i, series := range []logfile.Series{logs.Stdout, logs.Stderr} {
		l.streams[i] = stream{files: logfile.Writer{Root: logs.Root, Series: series}, place: saved[i], saved: saved[i]}
		_ = l.streams[i].files.Open(logs.Limits) // tried again at each write
	}
	return l
}

// follow copies until the container, whose first process is given, has ended.
//
// Podman's follower skips lines at random once that has happened, so what it sends
// counts only while the process is seen to live. If it cannot be seen, this comes down to polling.
func (l *log) follow(ctx context.Context, pid int) error {
	if !l.run.driver.isPodman() {
		return l.copy(ctx, true)
	}
	gone := func() bool { return pid <= 0 || syscall.Kill(pid, 0) == syscall.ESRCH }
	if gone() {
		return l.copy(ctx, false)
	}
	l.doubt = gone
	defer func() { l.doubt = nil }()
	return l.copy(ctx, true)
}

// copy goes on from the saved place.
func (l *log) copy(ctx context.Context, follow bool) error {
	if l == nil {
		return nil
	}
	var latest int64
	for i := range l.streams {
		s := &l.streams[i]
		s.replay, s.caught, latest = place{}, false, max(latest, s.place.Instant)
	}
	// The engine stamps each stream's lines before it orders them, so one stream may be a little behind the other.
	known, since := l.run.look(), time.Unix(0, latest).Add(-10*time.Second)
	err := l.run.driver.engine.Logs(ctx, engine.LogQuery{Container: known.Container, Since: since, Follow: follow, Terminal: known.Terminal}, l)
	if err != nil && ctx.Err() == nil && !follow {
		l.run.driver.Logger.Warn("cannot read a container's log to its end", "run", l.run.id, "error", err)
	}
	return err
}

func (l *log) Add(m engine.Message) {
	s, instant := &l.streams[m.Stream], m.Time.UnixNano()
	if !s.caught { // after which times do not matter, since the clock may be set back
		s.replay.advance(instant)
		if instant < s.place.Instant || instant == s.place.Instant && s.replay.Count <= s.place.Count {
			return
		}
		s.caught = true
	}
	s.place.advance(instant)
	s.pending = append(s.pending, m.Text...)
}

func (l *log) Flush() {
	if l.streams[0].pending == nil && l.streams[1].pending == nil {
		return
	}
	if l.doubt != nil && l.doubt() {
		for i := range l.streams {
			l.streams[i].pending, l.streams[i].place = nil, l.streams[i].saved
		}
		return
	}
	limits := l.run.look().Logs.Limits
	var cursor []byte
	for i := range l.streams {
		s := &l.streams[i]
		s.files.Append(s.pending, limits)
		s.saved, s.pending = s.place, nil // most tasks are quiet most of the time
		cursor, _ = binary.Append(cursor, binary.LittleEndian, s.place)
	}
	_, _ = l.cursor.WriteAt(cursor, 0) // if it fails, the next agent repeats more
}

func (l *log) close() {
	if l != nil {
		l.streams[0].files.Close()
		l.streams[1].files.Close()
		_ = l.cursor.Close()
	}
}
