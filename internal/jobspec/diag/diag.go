// Package diag collects what is wrong with a job, and where its file says it.
package diag

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/model"
)

// MaxMessages bounds the errors of a report, and its warnings.
const MaxMessages = 100

// maxMessageLength keeps a message readable when it quotes a huge value.
const maxMessageLength = 1000

// A Report gathers messages, each once. The zero value is ready.
type Report struct {
	Warnings []string
	errors   Errors
}

// Errorf records a fault. The zero range stands for no place.
func (r *Report) Errorf(at hcl.Range, format string, args ...any) {
	r.errors = add(r.errors, at, format, args)
}

// Warnf records something that does not stop the job.
func (r *Report) Warnf(at hcl.Range, format string, args ...any) {
	r.Warnings = add(r.Warnings, at, format, args)
}

// Add records HCL's own diagnostics and reports whether there were none.
func (r *Report) Add(diags hcl.Diagnostics) (ok bool) {
	for _, d := range diags {
		var at hcl.Range
		if d.Subject != nil {
			at = *d.Subject
		}
		r.Errorf(at, "%s: %s", d.Summary, strings.Join(strings.Fields(d.Detail), " "))
	}
	return len(diags) == 0
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return len(r.errors) > 0 }

// Err returns the errors as one, or nil.
func (r *Report) Err() error {
	if !r.Failed() {
		return nil
	}
	return r.errors
}

func add(messages []string, at hcl.Range, format string, args []any) []string {
	if len(messages) > MaxMessages {
		return messages
	}
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessageLength {
		const half = maxMessageLength / 2
		message = strings.ToValidUTF8(message[:half]+" ... "+message[len(message)-half:], "")
	}
	if at.Start.Line > 0 {
		message = Position(at) + ": " + message
	}
	switch {
	case slices.Contains(messages, message):
		return messages
	case len(messages) == MaxMessages:
		return append(messages, fmt.Sprintf("only the first %d messages are shown", MaxMessages))
	}
	return append(messages, message)
}

// Position writes the start of a range as editors read it.
func Position(at hcl.Range) string {
	if at.Filename == "" {
		return fmt.Sprintf("%d:%d", at.Start.Line, at.Start.Column)
	}
	return fmt.Sprintf("%s:%d:%d", at.Filename, at.Start.Line, at.Start.Column)
}

// Errors is a refusal with one reason a line.
type Errors []string

func (e Errors) Error() string { return strings.Join(e, "\n") }

// Unwrap gives the kind of refusal.
func (Errors) Unwrap() error { return model.ErrInvalid }

// Suggest returns `; did you mean "x"?` for the choice nearest to a mistyped word, or "".
func Suggest(word string, choices iter.Seq[string]) string {
	const longest = 64 // distance costs the product of the lengths
	if word == "" || len(word) > longest {
		return ""
	}
	best, least := "", min(3, 1+len(word)/3)
	for choice := range choices {
		if choice == "" || len(choice) > longest {
			continue
		}
		distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil)
		if distance < least || distance == least && (best == "" || choice < best) {
			best, least = choice, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
