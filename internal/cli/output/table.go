package output

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Record is named values in order: a row of a table, or a block of fields.
type Record struct{ names, values []string }

// Add appends a value as fmt.Sprint shows it. An empty one reads <none>, so that
// scripts which split on spaces find every column.
func (r *Record) Add(name string, value any) {
	r.names = append(r.names, inert(name))
	r.values = append(r.values, cmp.Or(inert(fmt.Sprint(value)), "<none>"))
}

// Announce appends the name of a field whose value the caller prints below.
func (r *Record) Announce(name string) {
	r.names, r.values = append(r.names, inert(name)), append(r.values, "")
}

// Table prints a row for each item, or nothing if there is none. The function
// must add the same names each time; they make the header.
func Table[T any](p *Printer, items []T, row func(*Record, T)) {
	p.align(2, func(w *tabwriter.Writer) {
		for i, item := range items {
			var r Record
			row(&r, item)
			if i == 0 {
				fmt.Fprintln(w, strings.Join(r.names, "\t"))
			}
			fmt.Fprintln(w, strings.Join(r.values, "\t"))
		}
	})
}

// Row prints a table of one row.
func Row(p *Printer, fill func(*Record)) {
	Table(p, []func(*Record){fill}, func(r *Record, fill func(*Record)) { fill(r) })
}

// Fields prints a record as "name = value" lines.
func (p *Printer) Fields(fill func(*Record)) {
	var r Record
	fill(&r)
	p.align(1, func(w *tabwriter.Writer) {
		for i, name := range r.names {
			fmt.Fprintf(w, "%s\t= %s\n", name, r.values[i])
		}
	})
}

// Map prints a map as fields, ordered by key.
func (p *Printer) Map(m map[string]string) {
	p.Fields(func(r *Record) {
		for _, key := range Keys(m) {
			r.Add(key, m[key])
		}
	})
}

// Keys returns a map's keys in order.
func Keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Pairs puts a map on one line, ordered by key. The format takes a key and its value.
func Pairs(m map[string]string, format, separator string) string {
	pairs := Keys(m)
	for i, key := range pairs {
		pairs[i] = fmt.Sprintf(format, key, m[key])
	}
	return strings.Join(pairs, separator)
}

func (p *Printer) align(gap int, write func(*tabwriter.Writer)) {
	buffer := bufio.NewWriter(p) // tabwriter writes each cell on its own
	w := tabwriter.NewWriter(buffer, 0, 0, gap, ' ', 0)
	write(w)
	_ = w.Flush() // the printer keeps the error
	_ = buffer.Flush()
}
