package migrate

import "slices"

// An Outcome is what became of an object, or in a dry run what would.
type Outcome string

// The outcomes that ask nothing of the operator.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Revoked   Outcome = "revoked" // it granted access, and the source has deleted it
	Started   Outcome = "started"
	Unchanged Outcome = "unchanged"
	Kept      Outcome = "kept"    // only the destination has changed since the last copy
	Skipped   Outcome = "skipped" // there is no call to copy or start it
)

// The outcomes that do.
const (
	Incomplete Outcome = "incomplete" // it came without a secret
	Gone       Outcome = "gone"       // from the source, and still at the destination
	Conflict   Outcome = "conflict"   // the ends differ, and the destination's is not known to be an earlier copy
	Refused    Outcome = "refused"
)

// NeedsAttention reports whether the outcome leaves something for the operator to do.
func (o Outcome) NeedsAttention() bool {
	return o == Incomplete || o == Gone || o == Conflict || o == Refused
}

// A Report is the result of a copy or a start. It holds no secret and no value.
type Report struct {
	Kinds   []*Tally
	Objects []Result // all but those that are unchanged and have no note
	Notes   []string `json:",omitempty"` // on the clusters as a whole
}

// A Tally counts the outcomes of one kind.
type Tally struct {
	Kind   string
	Counts map[Outcome]int
}

// A Result is the outcome of one object.
type Result struct {
	Kind, Name string
	Outcome    Outcome
	Notes      []string `json:",omitempty"`
}

func (r *Report) add(result Result) {
	i := slices.IndexFunc(r.Kinds, func(t *Tally) bool { return t.Kind == result.Kind })
	if i < 0 {
		i, r.Kinds = len(r.Kinds), append(r.Kinds, &Tally{result.Kind, map[Outcome]int{}})
	}
	if r.Kinds[i].Counts[result.Outcome]++; result.Outcome != Unchanged || len(result.Notes) > 0 {
		r.Objects = append(r.Objects, result)
	}
}

// NeedsAttention reports whether any outcome does.
func (r *Report) NeedsAttention() bool {
	return slices.ContainsFunc(r.Objects, func(result Result) bool { return result.Outcome.NeedsAttention() })
}
