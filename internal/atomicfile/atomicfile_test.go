package atomicfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileIsReplacedAndLeavesNoDraft(t *testing.T) {
	for _, write := range []func(string, []byte) error{Write, WriteUnsynced} {
		folder := t.TempDir()
		path := filepath.Join(folder, "token")
		require.NoError(t, os.WriteFile(path, []byte("old and longer"), 0o644))
		require.NoError(t, write(path, []byte("new")))

		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, "new", string(text))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
		files, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Len(t, files, 1)
	}
}
