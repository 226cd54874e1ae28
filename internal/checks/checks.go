// Package checks probes whether services are well, for jobs and for Consul's agent API alike.
//
// A Probe asks once. A Monitor asks on an interval, and says when the answer has changed.
package checks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// The statuses of a check, by Consul's names.
const (
	Passing  = "passing"
	Warning  = "warning"
	Critical = "critical"
)

// A Result is what a probe found.
type Result struct {
	Status string
	Output string
	Code   int // of an HTTP response, if there was one
}

// A Probe asks a service once whether it is well.
type Probe interface {
	// Probe returns when ctx ends, at the latest. It keeps at most limit bytes of what the service says.
	Probe(ctx context.Context, limit int) Result
}

func passed(format string, args ...any) Result {
	return Result{Status: Passing, Output: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{Status: Critical, Output: fmt.Sprintf(format, args...)}
}

// timedOut reports whether err is a probe's time running out.
func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// A Command runs a program until it exits or ctx ends, and returns its exit code:
// 0 passes, 1 is a warning and any other is critical. It must not write to output after it returns.
type Command func(ctx context.Context, output io.Writer) (exitCode int, err error)

// Probe runs the command.
func (c Command) Probe(ctx context.Context, limit int) Result {
	output := tail{limit: limit}
	code, err := c(ctx, &output)
	switch {
	case timedOut(ctx.Err()):
		return failed("Timed out running check\n\n%s", output.kept)
	case err != nil:
		return failed("%v", err)
	case code == 0:
		return passed("%s", output.kept)
	case code == 1:
		return Result{Status: Warning, Output: string(output.kept)}
	}
	return failed("%s", output.kept)
}

// A tail keeps the last bytes written to it, which is where a program says what went wrong.
type tail struct {
	limit int
	kept  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - t.limit; excess > 0 {
		t.kept = bytes.Clone(t.kept[excess:])
	}
	return len(p), nil
}

// Clip returns at most limit bytes of output, as valid UTF-8.
func Clip(output string, limit int) string {
	return strings.ToValidUTF8(output[:min(len(output), limit)], "")
}
