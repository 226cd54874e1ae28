package supervisor

import (
	"os"
	"syscall"
	"time"

	"github.com/muster/muster/internal/supervisor/logfile"
)

// A pump moves one stream from its FIFO to its files. It waits on Go's poller, not in a thread.
type pump struct {
	fifo *os.File
	log  logfile.Writer
	done chan struct{}
}

// makeLogs returns the task's standard input, output and error. The task holds
// each FIFO for reading too, so that a write never fails for want of a supervisor.
func (r *run) makeLogs(user *syscall.Credential) (files []uintptr, err error) {
	paths := []string{os.DevNull, os.DevNull, os.DevNull}
	if r.entry.Logs.Root != "" {
		for i, path := range r.server.journal.fifos(r.id) {
			if err := syscall.Mkfifo(path, 0o600); err != nil && err != syscall.EEXIST {
				return nil, err
			}
			if user != nil { // or the task could not open /dev/stdout
				if err := os.Chown(path, int(user.Uid), int(user.Gid)); err != nil {
					return nil, err
				}
			}
			p, err := r.newPump(i)
			if err != nil {
				return nil, err
			}
			err = p.log.Open(r.entry.Logs.Limits)
			r.startPump(p)
			if err != nil {
				return nil, err
			}
			paths[1+i] = path
		}
	}
	for _, path := range paths {
		fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		if err != nil {
			return files, err
		}
		files = append(files, uintptr(fd))
	}
	return files, nil
}

func closeAll(files []uintptr) {
	for _, fd := range files {
		_ = syscall.Close(int(fd))
	}
}

func (r *run) reopenLogs() {
	for i := range 2 {
		if p, err := r.newPump(i); err == nil { // a run without logs has no FIFOs
			r.startPump(p)
		}
	}
}

func (r *run) newPump(stream int) (*pump, error) {
	path, logs := r.server.journal.fifos(r.id)[stream], &r.entry.Logs
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	log := logfile.Writer{Root: logs.Root, Series: []logfile.Series{logs.Stdout, logs.Stderr}[stream]}
	return &pump{fifo: os.NewFile(uintptr(fd), path), log: log, done: make(chan struct{})}, nil
}

func (r *run) startPump(p *pump) {
	r.pumps = append(r.pumps, p)
	drain := func(fd uintptr) (moved bool) {
		r.server.useDisk(func() { moved = p.log.Drain(int(fd), r.wished().limits) > 0 })
		return moved
	}
	go func() {
		defer close(p.done)
		raw, _ := p.fifo.SyscallConn() // fails only on a nil file
		for raw.Read(drain) == nil {
		}
		_ = raw.Control(func(fd uintptr) { drain(fd) })
		_ = p.fifo.Close()
		p.log.Close()
	}()
}

// closeLogs returns once all that was written so far is in the files.
func (r *run) closeLogs() {
	for _, p := range r.pumps {
		_ = p.fifo.SetReadDeadline(time.Now())
		<-p.done
	}
	r.pumps = nil
}
