package cli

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

// The limits of a specFile. That on tokens bounds the HCL parser's recursion too.
const (
	maxSpecSize   = 1 << 20
	maxSpecTokens = 10_000
)

// A specFile is a small file of plain values, such as a pool's or a namespace's.
// A setting in it that means nothing is an error.
type specFile struct {
	name string
	text []byte
}

func readSpec(c *command.Call, path string) (specFile, error) {
	file, err := readFile(c, path)
	if err != nil {
		return specFile{}, err
	}
	if len(file.Body) > maxSpecSize {
		return specFile{}, fmt.Errorf("%s is larger than %d MiB", file.Name, maxSpecSize>>20)
	}
	spec := specFile{name: file.Name}
	spec.text, err = textfile.Decode(file.Body)
	return spec, spec.blame(err)
}

// blame puts the file's name before an error, if there is one.
func (f specFile) blame(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

func decodeJSON[T any](f specFile) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(f.text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil {
		if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("there is more after the first JSON value")
		}
	}
	return value, f.blame(err)
}

func decodeHCL[T any](f specFile) (value T, err error) {
	if tokens, _ := hclsyntax.LexConfig(f.text, f.name, hcl.InitialPos); len(tokens) > maxSpecTokens {
		return value, fmt.Errorf("%s has more than %d tokens", f.name, maxSpecTokens)
	}
	parsed, problems := hclsyntax.ParseConfig(f.text, f.name, hcl.InitialPos)
	if !problems.HasErrors() {
		problems = gohcl.DecodeBody(parsed.Body, nil, &value)
	}
	return value, errors.Join(problems.Errs()...)
}

// A mapBlock is a block whose names are the author's, such as meta.
type mapBlock struct {
	Values map[string]string `hcl:",remain"`
}
