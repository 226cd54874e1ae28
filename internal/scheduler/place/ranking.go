package place

import (
	"container/heap"
	"slices"
)

// A ranking knows the best node of each of a team's classes, as long as it is told of each node that changes.
type ranking struct {
	classes *partition
	rate    func(slot) rating
	fit     func(slot) bool // asked only of a class's best
	byClass []ratings
}

// A rating orders nodes by its fields in turn, the least first.
type rating struct {
	squeeze int64
	appeal  float64
	slot    slot
}

// reset ranks some nodes in place of all earlier ones, whose memory it uses again.
func (r *ranking) reset(classes *partition, nodes []slot, rate func(slot) rating, fit func(slot) bool) {
	r.classes, r.rate, r.fit = classes, rate, fit
	r.byClass = slices.Grow(r.byClass[:0], len(classes.numbers))[:len(classes.numbers)]
	for class := range r.byClass {
		r.byClass[class] = r.byClass[class][:0]
	}
	for _, s := range nodes {
		r.byClass[classes.of[s]] = append(r.byClass[classes.of[s]], rate(s))
	}
	for class := range r.byClass {
		heap.Init(&r.byClass[class])
	}
}

// update rates a node anew. Its old rating is dropped when that comes to the top.
func (r *ranking) update(s slot) {
	class := &r.byClass[r.classes.of[s]]
	*class = append(*class, r.rate(s))
	heap.Push(class, nil)
}

// best returns the first node that is fit in each class.
func (r *ranking) best() (best []slot) {
	for i := range r.byClass {
		for class := &r.byClass[i]; len(*class) > 0; *class = (*class)[:len(*class)-1] {
			if top := (*class)[0]; top == r.rate(top.slot) && r.fit(top.slot) {
				best = append(best, top.slot)
				break
			}
			heap.Pop(class)
		}
	}
	return best
}

// ratings is a heap whose user adds and removes the last item, which spares boxing it.
type ratings []rating

func (r *ratings) Len() int      { return len(*r) }
func (r *ratings) Swap(i, j int) { (*r)[i], (*r)[j] = (*r)[j], (*r)[i] }
func (r *ratings) Push(any)      {}
func (r *ratings) Pop() any      { return nil }

func (r *ratings) Less(i, j int) bool {
	x, y := &(*r)[i], &(*r)[j]
	switch {
	case x.squeeze != y.squeeze:
		return x.squeeze < y.squeeze
	case x.appeal != y.appeal:
		return x.appeal < y.appeal
	}
	return x.slot < y.slot
}
