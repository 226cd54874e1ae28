package supervisor

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a crash has left in a run's file, an entry that is added afterwards counts.
func FuzzJournal(f *testing.F) {
	f.Add([]byte("\n{\"Format\":1,\"Tag\":1,\"Exit\":{}}\n{\"Format\":1,\"Ta"))
	f.Add([]byte("\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, left []byte) {
		j := journal(t.TempDir())
		require.NoError(t, os.WriteFile(j.path("run"+entrySuffix), left, 0o600))
		require.NoError(t, j.write("run", entry{Tag: 7}))
		entries, err := j.load("boot")
		if err != nil {
			require.ErrorContains(t, err, "run the newer release")
			return
		}
		require.Equal(t, map[string]entry{"run": {Format: format, Tag: 7}}, entries)
	})
}

func TestTornEntryIsDamageUnlessTheMachineRestarted(t *testing.T) {
	j := journal(t.TempDir())
	_, err := j.load("first")
	require.NoError(t, err)
	require.NoError(t, j.write("run", entry{Boot: "first"}))
	require.NoError(t, os.Truncate(j.path("run"+entrySuffix), 20))

	_, err = j.load("first")
	require.ErrorContains(t, err, "run.run is damaged")
	entries, err := j.load("second")
	require.NoError(t, err)
	require.Empty(t, entries)
	require.NoFileExists(t, j.path("run"+entrySuffix))
}
