package cli

import (
	"bytes"
	"errors"
	"math"
	"slices"
)

// A tail is the end of a file or log, as -tail, -n and -c describe it.
type tail struct {
	*remoteCall
	asked       *bool
	lines, size *uint
}

func (c *remoteCall) tailFlags() tail {
	return tail{
		c, c.Flags.Bool("tail", false, "Start near the end: 10 lines before it, or as -n or -c says."),
		c.Flags.Uint("n", 10, "Start this `number` of lines before the end."),
		c.Flags.Uint("c", 0, "Start this `number` of bytes before the end."),
	}
}

func (t tail) wanted() bool { return *t.asked || t.Flags.Given("n") || t.Flags.Given("c") }

func (t tail) check() error {
	if t.Flags.Given("n") && t.Flags.Given("c") {
		return errors.New("give either -n or -c, not both")
	}
	return nil
}

// read returns the tail, given a way to read the last bytes. It reads ever more until it holds the lines, since the API counts only bytes.
func (t tail) read(last func(size int64) ([]byte, error)) ([]byte, error) {
	if t.Flags.Given("c") {
		return last(int64(min(*t.size, math.MaxInt64)))
	}
	for size := int64(16 << 10); ; size *= 4 {
		end, err := last(size)
		if err != nil {
			return nil, err
		}
		lines := slices.Collect(bytes.Lines(end))
		if uint(len(lines)) > *t.lines { // one more, as the first may be cut
			return bytes.Join(lines[len(lines)-int(*t.lines):], nil), nil
		}
		if int64(len(end)) < size {
			return end, nil
		}
	}
}
