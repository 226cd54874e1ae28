package ui

import (
	"slices"
	"strconv"
	"strings"
)

const pageSize = 50

// filters narrow a table. Each is a parameter of the page's address, and the text is `q`.
type filters struct {
	Hint, Text string
	Choices    []choice
	words      []string
}

// A choice is one of a few values, or "" for any.
type choice struct {
	Name, Label, Chosen string
	Options             []string
}

func (v *visit) filters(hint string) *filters {
	text := v.Query.Get("q")
	return &filters{Hint: hint, Text: text, words: strings.Fields(strings.ToLower(text))}
}

// choose adds a choice, where there is one to make, and returns the test of a row's value. The label stands for any.
func (v *visit) choose(f *filters, name, label string, options ...string) func(string) bool {
	chosen := v.Query.Get(name)
	if chosen == "*" {
		chosen = ""
	}
	if chosen != "" && !slices.Contains(options, chosen) {
		options = append(slices.Clip(options), chosen)
	}
	if len(options) > 1 || chosen != "" {
		f.Choices = append(f.Choices, choice{name, label, chosen, options})
	}
	return func(value string) bool { return chosen == "" || value == chosen }
}

// match reports whether each word of the text is in one of a row's texts.
func (f *filters) match(texts ...string) bool {
	for _, word := range f.words {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) }) {
			return false
		}
	}
	return true
}

// Narrowed reports whether any filter is set.
func (f *filters) Narrowed() bool {
	return f != nil && (len(f.words) > 0 || slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Chosen != "" }))
}

// A listing is one page of a table. The templates "listing" and "listed" go before and after its rows.
type listing[Row any] struct {
	paging
	Rows []Row
}

// paging is all of a listing but its rows.
type paging struct {
	Filters         *filters // may be nil
	From, To, Total int
	Previous, Next  string
	// Empty is shown if there are no rows.
	Empty empty
}

// list makes rows of only those that are on the page asked for.
func list[Found, Row any](v *visit, f *filters, found []Found, row func(Found) Row, none empty) listing[Row] {
	l := listing[Row]{paging: v.paging(f, len(found), none)}
	for _, one := range found[l.From-1 : l.To] {
		l.Rows = append(l.Rows, row(one))
	}
	return l
}

func (v *visit) paging(f *filters, total int, none empty) paging {
	last := max(1, (total+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(v.Query.Get("page"))
	number = min(max(number, 1), last)
	p := paging{Filters: f, From: (number-1)*pageSize + 1, To: min(number*pageSize, total), Total: total, Empty: none}
	if number > 1 {
		p.Previous = v.with("page", strconv.Itoa(number-1))
	}
	if number < last {
		p.Next = v.with("page", strconv.Itoa(number+1))
	}
	if f.Narrowed() {
		p.Empty = empty{Icon: "search", Title: "Nothing matches", Text: "Try fewer words, or another filter."}
	}
	return p
}

// itself is for a list of what are rows already.
func itself[Row any](row Row) Row { return row }

func firstOf[T any](all []T, n int) (first []T, more int) {
	n = min(n, len(all))
	return all[:n], len(all) - n
}
