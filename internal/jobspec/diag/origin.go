package diag

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// A Step leads from a part of a job to a field, by its Go name, or to a map's
// entry, by its key. Index picks from a field that is a list.
type Step struct {
	Field string
	Index int
}

// An Origin is where a part of a job was written, with the origins of its own parts.
type Origin struct {
	Range hcl.Range
	Parts map[string][]*Origin
}

// NewOrigin returns an origin with no parts yet.
func NewOrigin(at hcl.Range) *Origin { return &Origin{Range: at} }

// Add appends to the origins of a field.
func (o *Origin) Add(field string, parts ...*Origin) {
	if o.Parts == nil {
		o.Parts = map[string][]*Origin{}
	}
	o.Parts[field] = append(o.Parts[field], parts...)
}

// Take removes and returns the origins of a field.
func (o *Origin) Take(field string) []*Origin {
	parts := o.Parts[field]
	delete(o.Parts, field)
	return parts
}

// Find returns the place of the last part on the path that was written out.
// A nil origin, that of a job with no file, gives the zero range.
func (o *Origin) Find(path []Step) hcl.Range {
	if o == nil {
		return hcl.Range{}
	}
	at, missing := o.follow(path)
	// A policy that was not written here may have been inherited.
	for i, step := range path {
		if !slices.Contains([]string{"Update", "Migrate", "ReschedulePolicy", "RestartPolicy", "Vault"}, step.Field) {
			continue
		}
		for owner := i - 1; owner >= 0 && missing > 0; owner-- {
			inherited := slices.Concat(path[:owner], path[i:])
			if owner == 0 && step.Field == "ReschedulePolicy" {
				inherited[0].Field = "Reschedule"
			}
			if outer, left := o.follow(inherited); left < min(missing, len(path)-i) {
				at, missing = outer, left
			}
		}
	}
	return at
}

func (o *Origin) follow(path []Step) (at hcl.Range, missing int) {
	for len(path) > 0 && path[0].Index < len(o.Parts[path[0].Field]) {
		o, path = o.Parts[path[0].Field][path[0].Index], path[1:]
	}
	return o.Range, len(path)
}
