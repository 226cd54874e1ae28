package ui

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

// A link leads to another page.
type link struct {
	Label, URL string
	Current    bool
}

// A tone is how a state should strike the reader. Each has its colour and its shape.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	warn tone = "warn"
	bad  tone = "bad"
	idle tone = "idle"
)

// faint is for the part of a bar that is yet to be.
func (t tone) faint() tone { return t + " faint" }

// A mark shows a state.
type mark struct {
	Tone tone
	Text string
}

var tones = [...]tone{bad, warn, busy, good, idle}

// urgency sorts what needs attention first.
func (m mark) urgency() int { return slices.Index(tones[:], m.Tone) }

// sortByUrgency keeps the order of rows that are alike, and asks each for its mark once.
func sortByUrgency[T any](rows []T, markOf func(T) mark) {
	var ranks [len(tones) + 1][]T
	for _, row := range rows {
		rank := markOf(row).urgency() + 1
		ranks[rank] = append(ranks[rank], row)
	}
	for _, alike := range ranks {
		rows = rows[copy(rows, alike):]
	}
}

func (m mark) troubled() bool { return m.Tone == warn || m.Tone == bad }

// markOf knows the statuses of both APIs, whatever their type.
func markOf(status any) mark { return markOfWord(fmt.Sprint(status)) }

func markOfWord(status string) mark {
	m := mark{idle, status}
	switch m.Text {
	case "running", "ready", "healthy", "passing", "successful", "success", "alive", "eligible":
		m.Tone = good
	case "pending", "starting", "draining":
		m.Tone = busy
	case "blocked", "paused", "unknown", "warning", "disconnected", "ineligible", "maintenance":
		m.Tone = warn
	case "failed", "failure", "lost", "down", "critical", "unhealthy":
		m.Tone = bad
	}
	return m
}

// A bar shows the parts of a whole, side by side.
type bar struct {
	Label string // says it in words
	Parts []part
}

// A part of a bar starts at X. Both sizes are percentages.
type part struct {
	Tone     tone
	X, Width string
}

// A share is an amount to show in a bar.
type share struct {
	Tone   tone
	Amount int64
}

// newBar stretches the whole if the shares exceed it.
func newBar(label string, whole int64, shares ...share) bar {
	var sum, at int64
	for _, s := range shares {
		sum += s.Amount
	}
	percent := func(n int64) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(max(whole, sum))) }
	b := bar{Label: label}
	for _, s := range shares {
		if s.Amount > 0 {
			b.Parts = append(b.Parts, part{s.Tone, percent(at), percent(s.Amount)})
			at += s.Amount
		}
	}
	return b
}

// usage is a bar of how much of something is taken.
func usage(taken, whole int64) bar {
	t := busy
	if taken*10 > whole*9 {
		t = warn
	}
	label := fmt.Sprintf("%d%%", 100*taken/max(whole, 1))
	if taken > 0 && 100*taken < whole {
		label = "<1%"
	}
	return newBar(label, whole, share{t, taken})
}

// An empty stands where there is nothing to show. Command is how to change that from a terminal.
type empty struct{ Icon, Title, Text, Command string }

// A button makes its Call, unless it has a Link to follow or the ID of a Dialog to open.
// In any case it is offered only to those who may make the call.
type button struct {
	Label, Icon  string
	Call         call
	Body         any // sent as JSON
	Link, Dialog string
	// Confirm is asked first. Done is told afterwards, and Then is the page to go on to.
	Confirm, Done, Then string
	Primary, Danger     bool
}

// JSON is the call's body.
func (b *button) JSON() (string, error) {
	if b.Body == nil {
		return "", nil
	}
	text, err := json.Marshal(b.Body, model.JSON, json.Deterministic(true))
	return string(text), err
}

// allowed returns nil, which draws as nothing, unless the user may press the button.
func (v *visit) allowed(b button) *button {
	if !v.May(b.Call) {
		return nil
	}
	return &b
}

// offer puts a button in the page's head if the user may press it.
func (v *visit) offer(b button) {
	if v.May(b.Call) {
		v.Head.Buttons = append(v.Head.Buttons, &b)
	}
}

// tabs gives the page its tabs, of which the one with the page's path is the current.
func (v *visit) tabs(all ...link) {
	for _, tab := range all {
		tab.Current = tab.Current || tab.URL == v.URL.EscapedPath()
		v.Head.Tabs = append(v.Head.Tabs, tab)
	}
}
