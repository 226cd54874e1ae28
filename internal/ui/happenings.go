package ui

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
)

const maxHappenings = 10

// happenings keeps the latest of the events that rows record. They come from the state, so an election loses none.
type happenings struct{ latest []happening }

type happening struct {
	link
	At   model.Instant
	Tone tone
	Text string
}

// isNews spares the work of wording what would not be kept.
func (h *happenings) isNews(at model.Instant) bool {
	return len(h.latest) < maxHappenings || at > h.latest[maxHappenings-1].At
}

func (h *happenings) add(one happening) {
	i, _ := slices.BinarySearchFunc(h.latest, one, func(a, b happening) int { return cmp.Compare(b.At, a.At) })
	h.latest, _ = firstOf(slices.Insert(h.latest, i, one), maxHappenings)
}

func (h *happenings) ofJob(job *model.Job) {
	if at := model.Instant(job.SubmitTime); h.isNews(at) {
		one := happening{link{Label: job.ID, URL: jobURL(job.Key())}, at, busy, fmt.Sprintf("Version %d was submitted", job.Version)}
		if job.Stop {
			one.Tone, one.Text = idle, "Stopped"
		}
		h.add(one)
	}
}

func (h *happenings) ofNode(node *model.Node) {
	if len(node.Events) == 0 {
		return
	}
	if event := node.Events[len(node.Events)-1]; h.isNews(event.Timestamp) {
		h.add(happening{link{Label: node.Name, URL: nodeURL(node.ID)}, event.Timestamp, markOf(node.Status).Tone, event.Message})
	}
}

// ofAlloc tells only the last event of all its tasks.
func (h *happenings) ofAlloc(a *model.Alloc) {
	var last *model.TaskEvent
	for _, task := range a.Tasks {
		if n := len(task.Events); n > 0 && (last == nil || task.Events[n-1].Time > last.Time) {
			last = &task.Events[n-1]
		}
	}
	if last != nil && h.isNews(last.Time) {
		h.add(happening{link{Label: a.Name(), URL: allocURL(a.ID)}, last.Time, toneOf(*last), cmp.Or(last.Message, last.Type)})
	}
}
