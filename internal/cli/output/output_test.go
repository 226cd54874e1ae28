package output

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestTextCannotControlTheTerminal(t *testing.T) {
	hostile := rapid.SampledFrom([]string{"\x1b[2J", "\r", "\n", "\t", "\f", "\x9b", "\u009b", "\xff", "\u202e", "é", "web"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(hostile).Draw(t, "text"), "")
		var out strings.Builder
		p := NewPrinter(&out)
		Table(p, []string{text}, func(r *Record, cell string) { r.Add(cell, cell) })
		p.Map(map[string]string{text: text})
		if lines := strings.Count(out.String(), "\n"); lines != 3 {
			t.Fatalf("a header, a row and a field took %d lines: %q", lines, &out)
		}
		p.Linef("%s", text)
		printed := strings.ReplaceAll(out.String(), "\n", "")
		if !utf8.ValidString(printed) || strings.ContainsFunc(printed, unicode.IsControl) || strings.Contains(printed, "\u202e") {
			t.Fatalf("printed %q", printed)
		}
	})
}

func TestRelative(t *testing.T) {
	now := time.Now()
	for age, want := range map[time.Duration]string{
		0:                             "0s ago",
		-100 * time.Millisecond:       "0s ago",
		-3 * time.Second:              "3s from now",
		65 * time.Second:              "1m5s ago",
		50*time.Hour + 20*time.Minute: "2d2h ago",
	} {
		if got := Relative(now.Add(-age), now); got != want {
			t.Errorf("an age of %v reads %q, want %q", age, got, want)
		}
	}
}

func TestPrefixedKeepsLinesWhole(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out)
	a, b := p.Prefixed("a | "), p.Prefixed("b | ")
	fmt.Fprint(a, "on")
	fmt.Fprint(b, "two\n\nthr")
	fmt.Fprint(a, "e\n")
	if err := errors.Join(a.Close(), b.Close()); err != nil {
		t.Fatal(err)
	}
	if want := "b | two\nb | \na | one\nb | thr\n"; out.String() != want {
		t.Errorf("printed %q, want %q", &out, want)
	}
}
