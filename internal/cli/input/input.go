// Package input reads the files that commands are given.
package input

import (
	"fmt"
	"io"
	"os"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/jobspec"
)

// maxFileSize keeps a wrong path, such as a device, from filling memory. Each
// format has a lower limit of its own.
const maxFileSize = 256 << 20

// Read reads a file, or standard input if the path is "-".
func Read(c *command.Call, path string) (jobspec.File, error) {
	name, source := "<stdin>", c.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return jobspec.File{}, err
		}
		defer file.Close()
		name, source = path, file
	}
	body, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if len(body) > maxFileSize {
		err = fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	return jobspec.File{Name: name, Body: body}, err
}
