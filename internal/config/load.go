package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/textfile"
)

const (
	maxFileSize = 1 << 20
	maxName     = 256 // of a setting's path
	maxErrors   = 50  // reported at once
)

// A loader merges files and flags into an agent, and gathers all that is wrong with them.
type loader struct {
	agent       *Agent
	settings    map[string]*setting // by muster's paths
	named       map[string]*setting // by the paths that the files use
	spellings   map[string]string   // from the first to the second, where they differ
	unsupported map[string]unsupported
	known       []string // the sorted paths of named and unsupported
	warned      map[string]bool
	plugins     map[string]bool // whose blocks have been met
	findings    []Finding
	reported    map[Finding]bool
	faults      int // the findings that are fatal
}

func newLoader() *loader {
	l := &loader{agent: defaults(), warned: map[string]bool{}, reported: map[Finding]bool{}}
	l.settings = settingsOf(l.agent)
	l.named = l.settings
	l.decliningThese(unsupportedIn(ignored, protective))
	return l
}

func (l *loader) decliningThese(settings map[string]unsupported) {
	l.unsupported, l.known = settings, slices.AppendSeq(slices.Collect(maps.Keys(l.named)), maps.Keys(settings))
	slices.Sort(l.known)
}

// spell gives a setting's path as the files have it.
func (l *loader) spell(path string) string { return cmp.Or(l.spellings[path], path) }

// report records a finding once, though listeners that share a setting each find the same fault in it.
func (l *loader) report(f Finding) {
	if l.reported[f] {
		return
	}
	l.reported[f], l.findings = true, append(l.findings, f)
	if f.Verdict.Fatal() {
		l.faults++
	}
}

// judge reports on a setting's value, at the place that gave it.
func (l *loader) judge(verdict Verdict, path, problem, fix string) {
	l.report(Finding{Setting: l.spell(path), At: l.settings[path].at, Verdict: verdict, Problem: l.spell(path) + " " + problem, Fix: fix})
}

// refuse reports a value that is wrong.
func (l *loader) refuse(path, format string, args ...any) {
	l.judge(Invalid, path, fmt.Sprintf(format, args...), "")
}

// note warns of a value that is taken.
func (l *loader) note(path, format string, args ...any) {
	l.judge(Noted, path, fmt.Sprintf(format, args...), "")
}

// fail and warn are refuse and note for what is not about one setting.
func (l *loader) fail(at, format string, args ...any) {
	l.report(Finding{At: at, Verdict: Invalid, Problem: fmt.Sprintf(format, args...)})
}

func (l *loader) warn(at, format string, args ...any) {
	l.report(Finding{At: at, Verdict: Noted, Problem: fmt.Sprintf(format, args...)})
}

// readPath merges a file, or the HCL and JSON files directly in a folder.
func (l *loader) readPath(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		l.readFile(path)
		return
	}
	files, err := os.ReadDir(path)
	if err != nil {
		l.fail("", "%v", err)
		return
	}
	files = slices.DeleteFunc(files, func(file os.DirEntry) bool {
		extension := filepath.Ext(file.Name())
		isLock := strings.HasPrefix(file.Name(), ".#") // as Emacs leaves beside an open file
		return file.IsDir() || isLock || extension != ".hcl" && extension != ".json"
	})
	if len(files) == 0 {
		l.warn(path, "the folder has no .hcl or .json file")
	}
	for _, file := range files {
		l.readFile(filepath.Join(path, file.Name()))
	}
}

func (l *loader) readFile(path string) {
	entries, err := readEntries(path)
	if err != nil {
		l.fail("", "%v", err)
	}
	l.merge("", entries)
}

func readEntries(path string) ([]document.Entry, error) {
	text, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return document.Parse(path, text)
}

// merge applies the entries of the block whose paths start with prefix.
func (l *loader) merge(prefix string, entries []document.Entry) {
	for _, e := range entries {
		if l.faults >= maxErrors {
			return
		}
		path := prefix + strings.ToLower(e.Name)
		if setting, ok := l.named[path]; ok {
			l.write(path, setting, e)
		} else if rule, ok := l.unsupported[path]; ok {
			l.decline(path, rule, e)
		} else if len(l.within(path+".")) > 0 {
			l.enter(path, e)
		} else {
			l.unknown(prefix, e)
		}
	}
}

func (l *loader) write(path string, s *setting, e document.Entry) {
	if err := s.write(e); errors.Is(err, errCannotUnset) {
		l.report(Finding{path, e.At, Noted, fmt.Sprintf("%s = %s does not undo the value from %s", path, e.Values[0], s.at), ""})
	} else if err != nil {
		l.report(Finding{path, e.At, Invalid, path + " " + err.Error(), ""})
	} else {
		s.name = path
	}
}

func (l *loader) decline(path string, rule unsupported, e document.Entry) {
	switch {
	case rule.asksNothing(e):
	case rule.verdict == Refused:
		l.report(Finding{path, e.At, Refused, path + " is a protection that muster does not have", rule.fix})
	case !l.warned[path]:
		l.warned[path] = true
		l.report(Finding{path, e.At, Ignored, path + " is not supported and has no effect", rule.fix})
	}
}

func (l *loader) enter(path string, e document.Entry) {
	if len(e.Values) > 0 {
		l.fail(e.At, "%s must be a block", path)
	}
	if path == "client.drain_on_shutdown" { // even an empty one asks for it
		l.agent.Client.DrainOnShutdown.Enabled = true
	}
	l.resetPlugin(path)
	l.merge(path+".", e.Entries)
}

func (l *loader) unknown(prefix string, e document.Entry) {
	path := prefix + e.Name
	if len(path) > maxName {
		l.fail(e.At, "a setting's name is longer than %d bytes", maxName)
		return
	}
	finding := Finding{Setting: path, At: e.At, Verdict: Invalid, Problem: fmt.Sprintf("unknown setting %q", path)}
	other, open := l.unsupported[prefix+"*"]
	if near := l.nearest(prefix, e.Name); near != "" {
		finding.Fix = fmt.Sprintf("did you mean %q?", near)
	} else if open {
		other.harmless = new("") // nothing says what false or 0 would mean
		l.decline(path, other, e)
		return
	} else if i := slices.IndexFunc(l.known, func(known string) bool { return strings.HasSuffix("."+known, "."+e.Name) }); i >= 0 {
		finding.Fix = fmt.Sprintf("did you mean %q?", l.known[i])
	}
	l.report(finding)
}

// within returns the known paths that start with prefix.
func (l *loader) within(prefix string) []string {
	start, _ := slices.BinarySearch(l.known, prefix)
	end := start
	for end < len(l.known) && strings.HasPrefix(l.known[end], prefix) {
		end++
	}
	return l.known[start:end]
}

// nearest returns the name in a block that a slip of the hand could have turned into name, or "".
func (l *loader) nearest(prefix, name string) string {
	best, least := "", 3
	for _, path := range l.within(prefix) {
		whole := strings.TrimPrefix(path, prefix)
		first, _, _ := strings.Cut(whole, ".")
		for _, candidate := range []string{first, whole} {
			if distance := levenshtein.Distance(strings.ToLower(name), candidate, nil); distance < least && distance < len(candidate) {
				best, least = candidate, distance
			}
		}
	}
	return best
}
