package route

import "iter"

// Matching returns the rows that pass a filter, for a handler that counts or changes them rather than list them.
func Matching[R any](rows iter.Seq[R], expression string) (matching []R, err error) {
	filter, err := newFilter(expression)
	if err != nil {
		return nil, err
	}
	for row := range rows {
		if wanted, err := filter.passes(row); err != nil {
			return nil, err
		} else if wanted {
			matching = append(matching, row)
		}
	}
	return matching, nil
}
