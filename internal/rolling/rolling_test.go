package rolling_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/rolling"
)

func TestRollsWholeWritesAndPrunesOnlyItsOwn(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a-2030.log"), []byte("another's"), 0o600))
	file := rolling.File{Path: filepath.Join(dir, "a.log"), Mode: 0o600, MaxBytes: 5, Keep: 2, Durable: true}
	defer file.Close()
	contents := func() (texts []string) {
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, name := range names {
			text, err := os.ReadFile(name)
			require.NoError(t, err)
			texts = append(texts, string(text))
		}
		return texts
	}
	for i := range 9 {
		_, err := fmt.Fprintln(&file, i)
		require.NoError(t, err)
	}
	require.ElementsMatch(t, []string{"another's", "4\n5\n", "6\n7\n", "8\n"}, contents())

	require.NoError(t, os.Remove(file.Path))
	_, err := fmt.Fprintln(&file, "longer than a file")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"another's", "4\n5\n", "6\n7\n", "longer than a file\n"}, contents())
}
