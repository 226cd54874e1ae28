package events

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A Filter is a set of topics and keys, either of which may be *. The empty one takes all.
type Filter map[[2]string]bool

// ParseFilter reads terms of the form TOPIC or TOPIC:KEY.
func ParseFilter(terms []string) (Filter, error) {
	filter := Filter{}
	for _, term := range terms {
		topic, key, _ := strings.Cut(term, ":")
		if strings.Contains(key, ":") {
			return nil, model.Invalidf("Invalid key value pair for topic, topic: %s", term)
		}
		filter[[2]string{cmp.Or(topic, "*"), cmp.Or(key, "*")}] = true
	}
	return filter, nil
}

// Matches reports whether the filter has the subject's topic with its key or one of its filter keys.
func (f Filter) Matches(s Subject) bool {
	has := func(key string) bool { return f[[2]string{s.Topic, key}] || f[[2]string{"*", key}] }
	return len(f) == 0 || has("*") || has(s.Key) || slices.ContainsFunc(s.FilterKeys, has)
}
