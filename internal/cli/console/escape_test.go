package console

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEscapeCountsOnlyAtTheStartOfALine(t *testing.T) {
	for _, c := range []struct {
		typed, sent string
		ends        bool
	}{
		{"~.ls", "", true},
		{"ls\r~.more", "ls\r", true},
		{"cd ~.\r", "cd ~.\r", false},
		{"~~.", "~.", false},
		{"~/bin/x\n~\r~.", "~/bin/x\n~\r", true},
	} {
		for _, keys := range []io.Reader{strings.NewReader(c.typed), iotest.OneByteReader(strings.NewReader(c.typed))} {
			if sent, err := io.ReadAll(Escaped(keys, '~')); string(sent) != c.sent || errors.Is(err, ErrEscaped) != c.ends {
				t.Errorf("%q was sent as %q, and ended with %v", c.typed, sent, err)
			}
		}
	}
}
