package engine

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
)

// An ExecSpec describes a command to run in a container.
type ExecSpec struct {
	Cmd                                          []string
	Tty, AttachStdin, AttachStdout, AttachStderr bool
}

// An ExecState is how far a command has come.
type ExecState struct {
	Running  bool
	ExitCode *int
	Pid      int // on the engine's host
}

// A Session is the input and output of a command. Without a terminal, the output is in frames.
type Session struct {
	Output io.Reader
	net.Conn
}

// CloseInput has the command read the end of its input.
func (s Session) CloseInput() error { return s.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// CreateExec prepares a command and returns its ID.
func (c *Client) CreateExec(ctx context.Context, container string, spec ExecSpec) (string, error) {
	var created struct{ ID string }
	err := c.call(ctx, http.MethodPost, "/containers/"+container+"/exec", nil, spec, &created)
	return created.ID, err
}

// StartExec starts a command, on a connection of its own.
func (c *Client) StartExec(ctx context.Context, id string, terminal bool) (Session, error) {
	request, err := c.request(ctx, http.MethodPost, "/exec/"+id+"/start", nil, struct{ Tty bool }{terminal})
	if err != nil {
		return Session{}, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "tcp")
	conn, err := c.dial(ctx)
	if err != nil {
		return Session{}, c.unreachable(err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var response *http.Response
	output := bufio.NewReader(conn)
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(output, request) //nolint:bodyclose // the connection is its body
	}
	if err == nil {
		err = refusal(response)
	}
	if err != nil {
		_ = conn.Close()
		return Session{}, err
	}
	return Session{output, conn}, nil
}

// ResizeExec sets the size of a command's terminal.
func (c *Client) ResizeExec(ctx context.Context, id string, rows, columns int) error {
	return c.call(ctx, http.MethodPost, "/exec/"+id+"/resize", url.Values{"h": {strconv.Itoa(rows)}, "w": {strconv.Itoa(columns)}}, nil, nil)
}

// InspectExec says how far a command has come.
func (c *Client) InspectExec(ctx context.Context, id string) (ExecState, error) {
	return get[ExecState](ctx, c, "/exec/"+id+"/json", nil)
}
