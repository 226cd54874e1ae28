package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/textfile"
)

// CheckFiles adds job files and agents' configuration, and those in folders at any depth.
// The jobs draw on the variables of inputs.
func (s *Survey) CheckFiles(ctx context.Context, paths []string, inputs jobspec.Source, validate Validator) error {
	folders, jobs := map[string][]*configFile{}, &jobChecker{inputs: inputs, undeclared: map[string]int{}}
	look := func(path string, named bool) {
		switch text, err := textfile.Read(path, jobspec.MaxFileSize); {
		case err != nil:
			s.add("other files", path, findings(Unchecked, err.Error()))
		case looksLikeJob().Match(text):
			s.add("job files", path, jobs.check(path, text))
		default:
			file, err := readConfig(path, text)
			if file != nil {
				folders[filepath.Dir(path)] = append(folders[filepath.Dir(path)], file)
			} else if err != nil { // it may be either, with a fault
				s.add("other files", path, findings(Unchecked, err.Error()))
			} else if named {
				s.add("other files", path, findings(Unchecked, "it is neither a job nor an agent's configuration"))
			} else {
				s.Skipped = append(s.Skipped, path)
			}
		}
	}
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			look(root, true)
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch hidden := err == nil && path != "." && strings.HasPrefix(entry.Name(), "."); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && !entry.IsDir() && slices.Contains([]string{".hcl", ".json", ".nomad"}, filepath.Ext(path)):
				look(filepath.Join(root, path), false)
			}
			return cmp.Or(err, ctx.Err())
		})
		if err != nil {
			return fmt.Errorf("%s: %w", root, err)
		}
	}
	if found := jobs.unused(); found != nil {
		s.add("job variables", "-var and -var-file", found)
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		s.checkFolder(folders[folder], validate)
	}
	if len(s.Kinds) == 0 {
		return fmt.Errorf("there is no job file and no agent's configuration in %s", strings.Join(paths, ", "))
	}
	return nil
}

// looksLikeJob does not parse, so that a job with a fault is still reported as a job.
var looksLikeJob = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*job[ \t]*("|[ \t][\w-]+[ \t]*\{|[ \t]\[\[)|\A\s*\{(\s*"[Jj]ob"|(?s:.*)"TaskGroups")\s*:`)
})

// A jobChecker gives all jobs the same variables, each of which is meant for only some.
type jobChecker struct {
	inputs     jobspec.Source
	parsed     int            // of the jobs that can have variables
	undeclared map[string]int // how many of those drew each warning of a variable that they lack
}

func (c *jobChecker) check(path string, text []byte) []Finding {
	source, isHCL := c.inputs, jobspec.IsHCL(text)
	if source.File, source.Dir = (jobspec.File{Name: path, Body: text}), filepath.Dir(path); !isHCL {
		source.Vars, source.VarFiles = nil, nil
	}
	parsed, err := jobspec.Parse(source)
	if err != nil { // it lacks a variable or a file, or Nomad could not read it either
		return findings(Unchecked, jobspec.Problems(err)...)
	}
	if isHCL {
		c.parsed++
	}
	own := slices.DeleteFunc(parsed.Warnings, func(warning string) bool {
		which, _, lacks := strings.Cut(warning, ", but the job file does not declare it")
		if lacks {
			c.undeclared[which+", but no job declares it"]++
		}
		return lacks
	})
	warnings, err := parsed.Check()
	return append(findings(Unsupported, jobspec.Problems(err)...), findings(Differs, append(own, warnings...)...)...)
}

// unused tells of the variables that no job has.
func (c *jobChecker) unused() []Finding {
	return findings(Unchecked, slices.DeleteFunc(slices.Sorted(maps.Keys(c.undeclared)), func(warning string) bool { return c.undeclared[warning] < c.parsed })...)
}
