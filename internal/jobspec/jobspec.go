// Package jobspec reads job files and compiles submitted jobs into specs.
//
// A file becomes the submitted form, Job, through lang and hcljob or through
// json.go. Compile turns that form into a model.JobSpec, which validate checks.
package jobspec

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/jobspec/hcljob"
	"github.com/muster/muster/internal/jobspec/lang"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// MaxFileSize bounds the text of a job file, and that of its variables together.
const MaxFileSize = lang.MaxFileSize

// A Job is the submitted form.
type Job = form.Job

// A File is a named text, as it was saved.
type File struct {
	Name string
	Body []byte
}

// A Source is a job file and all that it may draw on.
type Source struct {
	File
	JSON     bool     // Nomad's JSON form, with or without the {"Job": ...} wrapper
	Vars     []string // key=value
	VarFiles []File   // HCL or JSON
	Env      []string // the environment, for NOMAD_VAR_*
	Strict   bool     // a value for an undeclared variable is an error
	Dir      string   // base for file(), fileset() and the like; "" forbids all file access
}

// Parsed is a job in its submitted form, and the source to store with it.
type Parsed struct {
	Job        *Job
	Submission *api.JobSubmission
	Warnings   []string

	origin *diag.Origin
}

// Parse reads a job file. It fills in no defaults beyond those that Nomad's
// own parser does, and leaves validation to Check and Compile.
func Parse(src Source) (*Parsed, error) {
	var report diag.Report
	file := decodeText(src.File, &report)
	if report.Failed() {
		return nil, report.Err()
	}
	parsed := &Parsed{Submission: &api.JobSubmission{Source: string(file.Body), Format: "hcl2"}}
	if (src.JSON || lang.IsJSON(file.Body)) && !isHCLAsJSON(file.Body) {
		parsed.Submission.Format = "json"
		parsed.Job, parsed.origin = parseJSON(file, &report)
		if len(src.Vars)+len(src.VarFiles) > 0 {
			report.Errorf(hcl.Range{}, "a job in JSON has no variables, so -var and -var-file cannot be used with it")
		}
	} else {
		parsed.parseHCL(file, src, &report)
	}
	if report.Failed() {
		return nil, report.Err()
	}
	parsed.Warnings = report.Warnings
	return parsed, nil
}

// IsHCL reports whether a job's text is HCL, in either of its syntaxes. Nomad's JSON form is not, and takes no variables.
func IsHCL(text []byte) bool { return !lang.IsJSON(text) || isHCLAsJSON(text) }

func (p *Parsed) parseHCL(file lang.File, src Source, report *diag.Report) {
	in := inputs(src, report)
	if report.Failed() {
		return
	}
	scope, block, ok := lang.Open(file, in, report)
	if !ok {
		return
	}
	p.Job, p.origin = hcljob.Decode(scope, block, report)

	// The environment may hold the secrets of other jobs: keep only what this one declares.
	for name, value := range in.Env {
		if _, set := in.Flags[name]; !set && scope.Declares(name) {
			in.Flags[name] = value
		}
	}
	if len(in.Flags) > 0 {
		p.Submission.VariableFlags = in.Flags
	}
	var texts []string
	for _, varFile := range in.VarFiles {
		texts = append(texts, string(varFile.Body))
	}
	p.Submission.Variables = strings.Join(texts, "\n")
}

func inputs(src Source, report *diag.Report) lang.Inputs {
	in := lang.Inputs{Env: map[string]string{}, Flags: map[string]string{}, Strict: src.Strict, Dir: src.Dir}
	size := 0
	for _, entry := range src.Env {
		if assignment, ok := strings.CutPrefix(entry, "NOMAD_VAR_"); ok {
			name, value, _ := strings.Cut(assignment, "=")
			in.Env[name] = value
			size += len(assignment)
		}
	}
	for _, assignment := range src.Vars {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			report.Errorf(hcl.Range{}, "-var %q has no value; write -var name=value", assignment)
		}
		in.Flags[name] = value
		size += len(assignment)
	}
	for _, file := range src.VarFiles {
		decoded := decodeText(file, report)
		if strings.TrimSpace(string(decoded.Body)) == "" && !report.Failed() {
			report.Warnf(hcl.Range{}, "the variable file %s is empty", file.Name)
		}
		in.VarFiles = append(in.VarFiles, decoded)
		size += len(decoded.Body)
	}
	if size > MaxFileSize {
		report.Errorf(hcl.Range{}, "the variables are larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return in
}

func decodeText(file File, report *diag.Report) lang.File {
	start := hcl.Range{Filename: file.Name, Start: hcl.InitialPos}
	// The limit is on the text, which UTF-16 and CRLF can make four times as many bytes.
	text, err := textfile.Decode(file.Body[:min(len(file.Body), 4*MaxFileSize+8)])
	if len(text) > MaxFileSize {
		report.Errorf(start, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
	} else if err != nil {
		report.Errorf(start, "%v", err)
	}
	return lang.File{Name: file.Name, Body: text}
}

// Check compiles a copy of the job, as the server would, and gives each message
// its place in the file. The warnings do not repeat those of Parse.
func (p *Parsed) Check() (warnings []string, err error) {
	var job *Job
	encoded, err := json.Marshal(p.Job, model.JSON)
	if err == nil {
		err = json.Unmarshal(encoded, &job, model.JSON)
	}
	if err != nil {
		return nil, model.Invalidf("the job cannot be submitted: %w", err)
	}
	_, warnings, err = compile(job, p.origin)
	return warnings, err
}

// Problems splits an error of Parse, Check or Compile into its separate messages.
func Problems(err error) []string {
	if messages, ok := errors.AsType[diag.Errors](err); ok {
		return messages
	}
	if err == nil {
		return nil
	}
	return []string{err.Error()}
}
