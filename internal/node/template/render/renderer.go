package render

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// linger is how long a process waits for more work, so that a burst of templates costs one start.
	linger = time.Second
	// A slow template holds up one process, and leaves the other to the rest.
	maxProcesses = 2
	// patience is how long a request waits for a busy process before it has another started.
	patience = 250 * time.Millisecond
)

// A Renderer starts rendering processes when there is work, and has none otherwise.
type Renderer struct {
	idle  chan *process // unbuffered: each is offered by a goroutine that ends it if there is no taker
	slots chan struct{} // one for each process
}

// NewRenderer starts nothing.
func NewRenderer() *Renderer {
	return &Renderer{idle: make(chan *process), slots: make(chan struct{}, maxProcesses)}
}

// Render runs a template within the limits. An error is no fault of the template's.
func (r *Renderer) Render(ctx context.Context, request Request) (Result, error) {
	if !strings.Contains(request.Text, cmp.Or(request.LeftDelim, "{{")) {
		return Result{Output: []byte(request.Text)}, nil
	}
	p, err := r.take(ctx)
	if err != nil {
		return Result{}, err
	}
	result, err := p.render(ctx, request)
	if err != nil {
		r.end(p)
		if limit, ok := errors.AsType[overLimit](err); ok {
			return Result{Failure: string(limit)}, nil
		}
		return Result{}, err
	}
	go func() {
		select {
		case r.idle <- p:
		case <-time.After(linger):
			r.end(p)
		}
	}()
	return result, nil
}

func (r *Renderer) take(ctx context.Context) (*process, error) {
	var slots chan struct{}
	if len(r.slots) == 0 {
		slots = r.slots
	}
	for impatient := time.After(patience); ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case p := <-r.idle:
			return p, nil
		case <-impatient:
			slots = r.slots
		case slots <- struct{}{}:
			p, err := start()
			if err != nil {
				<-r.slots
				return nil, fmt.Errorf("cannot start the process that renders templates: %w", err)
			}
			return p, nil
		}
	}
}

func (r *Renderer) end(p *process) {
	_, _ = p.cmd.Process.Kill(), p.cmd.Wait()
	<-r.slots
}

type process struct {
	cmd      *exec.Cmd
	requests *gob.Encoder
	results  *gob.Decoder
}

func start() (_ *process, err error) {
	self := "/proc/self/exe" // this very version, even after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	// In its own group, it does not get the Ctrl-C that is meant for the agent.
	cmd := &exec.Cmd{Path: self, Args: []string{"muster", command}, Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	return &process{cmd, gob.NewEncoder(in), gob.NewDecoder(out)}, cmd.Start()
}

// An overLimit says which limit a template has passed.
type overLimit string

func (o overLimit) Error() string { return string(o) }

// render leaves the process fit only to be ended if it returns an error.
func (p *process) render(ctx context.Context, request Request) (Result, error) {
	var result Result
	done := make(chan error, 1)
	go func() {
		err := p.requests.Encode(request)
		if err == nil {
			err = p.results.Decode(&result)
		}
		done <- err
	}()
	for late, check := time.After(maxTime), time.Tick(20*time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-late:
			return Result{}, overLimit(fmt.Sprintf("it runs for more than %v", maxTime))
		case <-check:
			if p.memory() > maxMemory {
				return Result{}, overLimit(fmt.Sprintf("it takes more than %d MiB of memory", maxMemory>>20))
			}
		case err := <-done:
			if err == nil {
				return result, nil
			}
			const fatalInGo = 2
			if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() == fatalInGo {
				return Result{}, overLimit("it recurses too deeply or takes too much memory")
			}
			return Result{}, fmt.Errorf("the process that renders templates has ended: %v", p.cmd.ProcessState)
		}
	}
}

// memory is 0 on a system that has no /proc.
func (p *process) memory() int {
	var size, resident int
	if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid)); err == nil {
		_, _ = fmt.Sscan(string(text), &size, &resident)
	}
	return resident * os.Getpagesize()
}
