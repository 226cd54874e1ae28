package ui

import (
	"cmp"
	"slices"
)

// A tallied is how many of a table's rows have a mark. Its URL chooses them, or if they are chosen, all again.
type tallied struct {
	Mark    mark
	Count   int
	URL     string
	Current bool
}

// tallyOf counts rows by their marks, and then keeps those of the status that the address asks for.
func tallyOf[Row any](v *visit, f *filters, rows []Row, markOf func(Row) mark) (tally []*tallied, kept []Row) {
	counts := map[mark]int{}
	for _, row := range rows {
		counts[markOf(row)]++
	}
	tally, inState := v.tally(f, counts)
	return tally, slices.DeleteFunc(rows, func(row Row) bool { return !inState(markOf(row).Text) })
}

func (v *visit) tally(f *filters, counts map[mark]int) (tally []*tallied, inState func(string) bool) {
	for m, n := range counts {
		one := &tallied{m, n, v.with("status", m.Text, "page", ""), v.Query.Get("status") == m.Text}
		if one.Current {
			one.URL = v.with("status", "", "page", "")
		}
		tally = append(tally, one)
	}
	slices.SortFunc(tally, func(a, b *tallied) int {
		return cmp.Or(a.Mark.urgency()-b.Mark.urgency(), cmp.Compare(a.Mark.Text, b.Mark.Text))
	})
	var statuses []string
	for _, one := range tally {
		statuses = append(statuses, one.Mark.Text)
	}
	return tally, v.choose(f, "status", "All statuses", statuses...)
}
