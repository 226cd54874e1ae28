// Package jobspec reads job files and compiles submitted jobs into specs.
package jobspec

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A File is a named text.
type File struct {
	Name string
	Body []byte
}

// A Source is a job file and all that it may draw on.
type Source struct {
	File
	JSON     bool
	Vars     []string
	VarFiles []File
	Env      []string
	Strict   bool
	Dir      string
}

// Parsed is a job in its submitted form.
type Parsed struct {
	Job        *api.Job
	Submission *api.JobSubmission
	Warnings   []string
}

// Parse reads a job file.
func Parse(Source) (*Parsed, error) { return nil, errors.ErrUnsupported }

// Check compiles the job locally.
func (p *Parsed) Check() (warnings []string, err error) { return nil, errors.ErrUnsupported }

// Compile fills in a job's defaults and validates it.
func Compile(*api.Job) (spec *model.JobSpec, warnings []string, err error) {
	return nil, nil, errors.ErrUnsupported
}

// Problems splits an error into its messages.
func Problems(err error) []string { return []string{err.Error()} }
