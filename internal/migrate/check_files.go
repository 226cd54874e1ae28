package migrate

import (
	"bytes"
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

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/textfile"
)

// CheckFiles adds job files and agents' configuration, and those in folders at any depth.
// The jobs draw on the variables of inputs.
func (s *Survey) CheckFiles(ctx context.Context, paths []string, inputs jobspec.Source) error {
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
		s.checkFolder(folders[folder])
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
	source, isJSON := c.inputs, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	if source.File, source.Dir = (jobspec.File{Name: path, Body: text}), filepath.Dir(path); isJSON {
		source.Vars, source.VarFiles = nil, nil
	}
	parsed, err := jobspec.Parse(source)
	if err != nil { // it lacks a variable or a file, or Nomad could not read it either
		return findings(Unchecked, jobspec.Problems(err)...)
	}
	if !isJSON {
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

// A configFile is an agent's configuration, or a part of one.
type configFile struct {
	path    string
	entries []document.Entry
	dialect config.Dialect // empty if both programs have all its settings
}

// readConfig tells whose a file is by how many of its settings each program knows. It is neither's, and nil, if most are unknown to both.
func readConfig(path string, text []byte) (*configFile, error) {
	entries, err := document.Parse(path, text)
	if err != nil {
		return nil, err
	}
	var nomad, consul fit
	for _, e := range entries {
		nomad.add(config.NomadDialect, e)
		consul.add(config.ConsulDialect, e)
	}
	file := &configFile{path: path, entries: entries}
	switch {
	case 2*max(nomad.known, consul.known) <= len(entries):
		return nil, nil
	case nomad.known-nomad.faults > consul.known-consul.faults:
		file.dialect = config.NomadDialect
	case nomad.known-nomad.faults < consul.known-consul.faults:
		file.dialect = config.ConsulDialect
	}
	return file, nil
}

// A fit counts a file's outermost settings that a program has, and the faults that it finds in the whole.
type fit struct{ known, faults int }

func (f *fit) add(dialect config.Dialect, e document.Entry) {
	f.known++
	for _, finding := range config.CheckFragment(dialect, []document.Entry{e}) {
		if finding.Verdict != config.Invalid {
			continue
		}
		if f.faults++; strings.EqualFold(finding.Setting, e.Name) || finding.Setting == "" {
			f.known--
			return
		}
	}
}

func (s *Survey) checkFolder(files []*configFile) {
	usual := config.NomadDialect // of a file that could be either's
	if i := slices.IndexFunc(files, func(f *configFile) bool { return f.dialect != "" }); i >= 0 {
		usual = files[i].dialect
	}
	for _, program := range []Program{Nomad, Consul} {
		dialect := program.dialect()
		var own []*configFile
		for _, f := range files {
			if f.dialect == dialect || f.dialect == "" && dialect == usual {
				own = append(own, f)
			}
		}
		s.checkConfigs(program, own)
	}
}

func (p Program) dialect() config.Dialect {
	if p == Consul {
		return config.ConsulDialect
	}
	return config.NomadDialect
}

// checkConfigs judges each file's settings, and then each whole agent: some faults, such as an open port without TLS, lie between settings.
// A folder is one agent if one of its files has data_dir. If several have, each is an agent by itself.
func (s *Survey) checkConfigs(program Program, files []*configFile) {
	dialect := program.dialect()
	var paths, roots []string
	found := map[string][]config.Finding{}
	for _, f := range files {
		paths, found[f.path] = append(paths, f.path), config.CheckFragment(dialect, f.entries)
		if len(descend(f.entries, []string{"data_dir"})) > 0 {
			roots = append(roots, f.path)
		}
	}
	for _, root := range roots {
		agent := []string{root}
		if len(roots) == 1 {
			agent = paths
		}
		_, all := config.Check(dialect, agent...)
		for _, finding := range all {
			home := root
			if i := slices.IndexFunc(agent, func(path string) bool { return strings.HasPrefix(finding.At, path+":") }); i >= 0 {
				home = agent[i]
			}
			if !slices.Contains(found[home], finding) {
				found[home] = append(found[home], finding)
			}
		}
	}
	for _, path := range paths {
		var all []Finding
		for _, finding := range found[path] {
			all = append(all, fromConfig(finding))
		}
		s.add(string(program)+" agent files", path, all)
	}
}
