package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/textfile"
)

// The limits of a Spec. That on tokens bounds the HCL parser's recursion too.
const (
	maxSpecSize   = 1 << 20
	maxSpecTokens = 10_000
)

// A Spec is a small file of plain values, such as a pool's or a namespace's.
// A setting in it that means nothing is an error.
type Spec struct {
	Name string
	Text []byte
}

// ReadSpec is Read for a Spec.
func ReadSpec(c *command.Call, path string) (Spec, error) {
	file, err := Read(c, path)
	if err != nil {
		return Spec{}, err
	}
	if len(file.Body) > maxSpecSize {
		return Spec{}, fmt.Errorf("%s is larger than %d MiB", file.Name, maxSpecSize>>20)
	}
	spec := Spec{Name: file.Name}
	spec.Text, err = textfile.Decode(file.Body)
	return spec, spec.Blame(err)
}

// Blame puts the file's name before an error, if there is one.
func (f Spec) Blame(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// DecodeJSON reads a Spec as one JSON value.
func DecodeJSON[T any](f Spec) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(f.Text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil {
		if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("there is more after the first JSON value")
		}
	}
	return value, f.Blame(err)
}

// DecodeHCL reads a Spec as HCL 2.
func DecodeHCL[T any](f Spec) (value T, err error) {
	if tokens, _ := hclsyntax.LexConfig(f.Text, f.Name, hcl.InitialPos); len(tokens) > maxSpecTokens {
		return value, fmt.Errorf("%s has more than %d tokens", f.Name, maxSpecTokens)
	}
	parsed, problems := hclsyntax.ParseConfig(f.Text, f.Name, hcl.InitialPos)
	if !problems.HasErrors() {
		problems = gohcl.DecodeBody(parsed.Body, nil, &value)
	}
	return value, errors.Join(problems.Errs()...)
}
