package lang

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/muster/muster/internal/textfile"
)

// maxIncludedFile is the most that file() and filebase64() read.
const maxIncludedFile = 8 << 20

// onDisk forbids f to a job that has no folder: it would look at the server's.
func (s *Scope) onDisk(f function.Function) function.Function {
	if s.dir != "" {
		return f
	}
	return wrap(f, func([]cty.Value) (cty.Value, error) {
		return cty.NilVal, errors.New("filesystem function disabled: a job that the server parses cannot read files")
	})
}

// fileFunc differs from the library's own in bounding what it reads.
func (s *Scope) fileFunc(encode func([]byte) (string, error)) function.Function {
	return wrap(filesystem.PathExpandFunc, func(args []cty.Value) (cty.Value, error) {
		expanded, err := filesystem.PathExpandFunc.Call(args)
		if err != nil {
			return cty.NilVal, err
		}
		path := expanded.AsString()
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.dir, path)
		}
		file, err := os.Open(path)
		if err != nil {
			return cty.NilVal, err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxIncludedFile+1))
		if err != nil {
			return cty.NilVal, err
		}
		if len(content) > maxIncludedFile {
			s.refuse(s.call, "%s is larger than the limit of %d MiB", path, maxIncludedFile>>20)
			return cty.DynamicVal, nil
		}
		text, err := encode(content)
		if err != nil {
			return cty.NilVal, fmt.Errorf("%s: %w", path, err)
		}
		return cty.StringVal(text), nil
	})
}

func fileText(content []byte) (string, error) {
	text, err := textfile.Decode(content)
	if err == nil && !utf8.Valid(text) {
		err = errors.New("not UTF-8 text; use filebase64")
	}
	return string(text), err
}

func fileBase64(content []byte) (string, error) {
	return base64.StdEncoding.EncodeToString(content), nil
}
