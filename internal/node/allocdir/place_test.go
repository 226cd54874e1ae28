package allocdir

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLocate(t *testing.T) {
	const dir, refused = Dir("/data/id"), ""
	for name, want := range map[string]struct{ plain, isolated string }{
		"local/f":             {"t local/f", "t local/f"},
		"/secrets/f":          {"t secrets/f", "t secrets/f"},
		"/etc/f":              {"t etc/f", "t etc/f"},
		"/data/id/t/local/f":  {"t local/f", "t local/f"},
		"/data/id/alloc/f":    {"alloc f", "alloc f"},
		"../alloc":            {"alloc .", "alloc ."},
		"/alloc/data/f":       {"t alloc/data/f", "alloc data/f"},
		"/data/id/../other/f": {"t data/other/f", "t data/other/f"},
		"/data/id/sibling/f":  {refused, refused},
		"../sibling/f":        {refused, refused},
		"/../../f":            {refused, refused},
		"local/../private/f":  {refused, refused},
	} {
		for isolated, want := range map[bool]string{false: want.plain, true: want.isolated} {
			got := refused
			if place, err := dir.Locate("t", name, isolated); err == nil {
				got = place.top + " " + place.Name
			}
			assert.Equal(t, want, got, "%s, isolated: %v", name, isolated)
		}
	}
}
