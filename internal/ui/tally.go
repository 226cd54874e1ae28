package ui

import (
	"cmp"
	"maps"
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
func tallyOf[Row any](v *visit, f *filters, rows []Row, markOf func(Row) mark) (tally []tallied, kept []Row) {
	counts := map[mark]int{}
	for _, row := range rows {
		counts[markOf(row)]++
	}
	var statuses []string
	for _, m := range slices.SortedFunc(maps.Keys(counts), func(a, b mark) int { return cmp.Or(a.urgency()-b.urgency(), cmp.Compare(a.Text, b.Text)) }) {
		one := tallied{m, counts[m], v.with("status", m.Text, "page", ""), v.Query.Get("status") == m.Text}
		if one.Current {
			one.URL = v.with("status", "", "page", "")
		}
		tally, statuses = append(tally, one), append(statuses, m.Text)
	}
	inState := v.choose(f, "status", "All statuses", statuses...)
	return tally, slices.DeleteFunc(rows, func(row Row) bool { return !inState(markOf(row).Text) })
}
