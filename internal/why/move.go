package why

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// moves explains a rebalance that is under way, and the allocations that a drain leaves running until they are relieved.
func (q Inquiry) moves() (findings []Finding) {
	var ended, all, draining int
	for move := range store.MovesByJob.Of(q.State, q.Job.Key()) {
		if all++; !move.Open() {
			ended++
		}
	}
	if ended < all {
		findings = append(findings, Finding{Kind: Move, Cause: fmt.Sprintf("It is being rebalanced: %d of %s left.", all-ended, english.Plural(all, "move", ""))})
	}
	var first *model.Alloc
	for alloc := range store.AllocsByJob.Of(q.State, q.Job.Key()) {
		if alloc.Leaving() && store.BegunMoves.First(q.State, alloc.ID) == nil {
			if draining++; first == nil {
				first = alloc
			}
		}
	}
	if first != nil {
		cause := fmt.Sprintf("A drain is moving %s, which runs until a replacement is healthy beside it.", q.where(first))
		findings = append(findings, Finding{Kind: Move, Cause: cause + likewise(draining-1)})
	}
	return findings
}
