package allocdir_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/node/allocdir"
)

func built(t testing.TB, name, task string) allocdir.Dir {
	dir := allocdir.Dir(filepath.Join(t.TempDir(), name))
	require.NoError(t, dir.Build(map[string]*syscall.Credential{task: nil}))
	return dir
}

func TestSocketIsReachedWhateverItsPath(t *testing.T) {
	for _, names := range [][2]string{{"a", "t"}, {strings.Repeat("a", 200), "t"}, {"a", "with space?"}} {
		dir, task := built(t, names[0], names[1]), names[1]
		for range 2 { // as a restarted agent does
			listener, err := dir.Listen(task, allocdir.APISocket)
			require.NoError(t, err)
			require.NotContains(t, dir.Socket(task, allocdir.APISocket), " ")
			conn, err := net.Dial("unix", dir.Socket(task, allocdir.APISocket))
			require.NoError(t, err)
			require.NoError(t, conn.Close())
			require.NoError(t, listener.Close())
		}
		require.FileExists(t, dir.Path(task, "secrets", "api.sock"))
	}
}

func TestSocketIsNotMadeOutsideTheFolder(t *testing.T) {
	dir, outside := built(t, "a", "t"), t.TempDir()
	require.NoError(t, os.Remove(dir.Path("t", "secrets")))
	require.NoError(t, os.Symlink(outside, dir.Path("t", "secrets")))
	_, err := dir.Listen("t", allocdir.APISocket)
	require.Error(t, err)
	require.NoFileExists(t, filepath.Join(outside, "api.sock"))
}
