package access

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// ResetFile, in a folder of the leader's, allows another bootstrap. Writing it takes the machine, which is proof enough.
const ResetFile = "acl-bootstrap-reset"

// ResetIndex reads the folder's ResetFile, and is 0 if there is none. Its errors are for strangers, so they hold no path.
func ResetIndex(folder string) (uint64, error) {
	if folder == "" {
		return 0, nil
	}
	text, err := textfile.Read(filepath.Join(folder, ResetFile), 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return 0, model.Invalidf("the leader cannot read its file %s: %w", ResetFile, unreadable.Err)
	}
	index, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64) // after any other error there is no text
	if err != nil {
		return 0, model.Invalidf("the leader's file %s must hold the reset index and nothing else", ResetFile)
	}
	return index, nil
}
