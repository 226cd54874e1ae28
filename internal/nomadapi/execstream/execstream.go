// Package execstream carries a command's input, output, window sizes and exit code over a WebSocket, in Nomad's frames.
package execstream

import (
	"context"
	"io"
	"math"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

const (
	// heartbeat keeps proxies from closing a quiet socket, and finds a client that left while its input was held up.
	heartbeat = 5 * time.Second
	// patience is how long a client has to show that it is there.
	patience = 30 * time.Second
	// sizeDelay is how long a terminal's start waits for its first size.
	sizeDelay = 250 * time.Millisecond
)

var errGone = model.Unavailablef("the client has gone")

type session struct {
	socket *websocket.Conn
	// open ends with the socket. The library would take any earlier end for an order to drop the connection.
	open context.Context
	end  context.CancelCauseFunc

	stdin        *io.PipeWriter
	sizes        chan driver.WindowSize // holds the latest
	heard, sized chan struct{}
}

// Serve gives run the socket's streams, and the client its exit code. Run's context ends when the client goes.
func Serve(ctx context.Context, socket *websocket.Conn, terminal bool, run func(context.Context, driver.Command) (int, error)) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	input, stdin := io.Pipe()
	defer input.Close()
	s := &session{
		socket: socket, open: context.WithoutCancel(ctx), end: end, stdin: stdin,
		sizes: make(chan driver.WindowSize, 1), heard: make(chan struct{}, 2), sized: make(chan struct{}, 1),
	}
	// These end with the socket, which the caller closes.
	go s.receive()
	go s.beat(ctx)

	if !await(ctx, s.heard, patience) {
		return model.Invalidf("the client sent no frame and answered no ping")
	}
	command := driver.Command{Stdin: input, Stdout: &output{s, false}, Stderr: &output{s, true}}
	if terminal {
		command.Terminal = s.sizes
		await(ctx, s.sized, sizeDelay)
	}
	code, err := run(ctx, command)
	_ = input.Close()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		if len(err.Error()) > route.MaxCloseReason {
			_, _ = io.WriteString(command.Stderr, err.Error()+"\r\n")
		}
		return model.Conflictf("%w", err) // the client's to hear of, and no fault of the agent's
	}
	if s.send(api.ExecStreamingOutput{Exited: true, Result: &api.ExecStreamingExitResult{ExitCode: code}}) == nil {
		// A close waits only seconds, and could cut off what a slow client has yet to read. The pong comes after that.
		_ = socket.Ping(ctx)
	}
	return nil
}

func await(ctx context.Context, event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

func (s *session) receive() {
	defer s.stdin.Close()
	hear, size := sync.OnceFunc(func() { s.heard <- struct{}{} }), sync.OnceFunc(func() { s.sized <- struct{}{} })
	for {
		_, text, err := s.socket.Read(s.open)
		if err != nil {
			s.end(errGone)
			return
		}
		var frame api.ExecStreamingInput
		if err := json.Unmarshal(text, &frame, model.JSON); err != nil {
			s.end(model.Invalidf("a frame is not valid: %w", err))
			return
		}
		hear()
		if frame.TTYSize != nil {
			s.resize(*frame.TTYSize)
			size()
		}
		if in := frame.Stdin; in != nil && len(in.Data) > 0 {
			_, _ = s.stdin.Write(in.Data) // it fails once the command has ended
		}
		if in := frame.Stdin; in != nil && in.Close {
			_ = s.stdin.Close()
		}
	}
}

func (s *session) resize(size api.TerminalSize) {
	clamp := func(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) }
	select {
	case <-s.sizes:
	default:
	}
	s.sizes <- driver.WindowSize{Rows: clamp(size.Height), Columns: clamp(size.Width)}
}

func (s *session) beat(ctx context.Context) {
	go func() { // the pong may be stuck behind input
		if s.socket.Ping(s.open) == nil {
			s.heard <- struct{}{}
		}
	}()
	for ticks := time.Tick(heartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_ = s.send(api.ExecStreamingOutput{})
		}
	}
}

func (s *session) send(frame api.ExecStreamingOutput) error {
	text, err := json.Marshal(frame, model.JSON)
	if err == nil {
		err = s.socket.Write(s.open, websocket.MessageText, text)
	}
	if err != nil {
		s.end(errGone)
	}
	return err
}

// An output is one of a command's two.
type output struct {
	*session
	stderr bool
}

func (o *output) Write(data []byte) (int, error) {
	frame := api.ExecStreamingOutput{Stdout: &api.ExecStreamingIOOperation{Data: data}}
	if o.stderr {
		frame.Stdout, frame.Stderr = nil, frame.Stdout
	}
	if err := o.send(frame); err != nil {
		return 0, err
	}
	return len(data), nil
}
