package ui

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
)

const maxCells = 60

// cells show allocations as squares, the troubled first. More counts those that have none.
type cells struct {
	Shown  []*cell
	Vacant []struct{}
	More   int
}

type cell struct {
	*model.Alloc
	Mark mark
}

func cellsOf(allocs []*model.Alloc) cells {
	all := make([]*cell, len(allocs))
	for i, a := range allocs {
		all[i] = &cell{a, allocMark(a)}
	}
	slices.SortFunc(all, func(a, b *cell) int {
		return cmp.Or(a.Mark.urgency()-b.Mark.urgency(), cmp.Compare(a.Job.ID, b.Job.ID), cmp.Compare(a.Index, b.Index), a.ID.Compare(b.ID))
	})
	shown := min(len(all), maxCells)
	return cells{Shown: all[:shown], More: len(all) - shown}
}

// addVacant adds squares for allocations that are wanted and not there.
func (c *cells) addVacant(count int) {
	if count > 0 {
		c.Vacant = make([]struct{}, min(count, maxCells-len(c.Shown)))
		c.More += count - len(c.Vacant)
	}
}
