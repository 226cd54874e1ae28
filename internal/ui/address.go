package ui

import (
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

func jobURL(key model.JobKey) string {
	return "/ui/jobs/" + url.PathEscape(key.JobID) + "@" + url.PathEscape(key.Namespace)
}

func allocURL(id model.ID) string { return "/ui/allocations/" + id.String() }

func nodeURL(id model.ID) string { return "/ui/clients/" + id.String() }

// escape suits both a path and a query. It covers dots, so that no name can stand for the folder above.
func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), ".", "%2E")
}

func escapeSegments(name string) string {
	segments := strings.Split(name, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/")
}

// pathOf spells a name with slashes as the rest of a path. One that a browser would tidy, such
// as a/../b or a//b, becomes a single segment behind an escaped slash, which nameIn drops.
func pathOf(name string) string {
	tidied := func(segment string) bool { return segment == "" || segment == "." || segment == ".." }
	if name != "" && slices.ContainsFunc(strings.Split(strings.TrimSuffix(name, "/"), "/"), tidied) {
		return url.PathEscape("/" + name)
	}
	return escapeSegments(name)
}

func (v *visit) nameIn(wildcard string) string { return strings.TrimPrefix(v.PathValue(wildcard), "/") }

// with is this page's address with parameters changed, given as names and values. An empty value drops one.
func (v *visit) with(changes ...string) string {
	query := v.URL.Query()
	for pair := range slices.Chunk(append(changes, "index", "", "wait", ""), 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: v.URL.Path, RawPath: v.URL.RawPath, RawQuery: query.Encode()}).String()
}
