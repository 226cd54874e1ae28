package dockerd

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

// ImportPrograms makes an image like Image that also has some of this machine's programs, with the libraries
// that they link to, and some of its folders. So a real program can stand in for an image that would be pulled.
func (e *Engine) ImportPrograms(name string, programs []string, folders ...string) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	added := map[string]bool{}
	add := func(path, as string) {
		if added[as] {
			return
		}
		added[as] = true
		content, err := os.ReadFile(path)
		require.NoError(e.t, err)
		require.NoError(e.t, archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(as, "/"), Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		require.NoError(e.t, err)
	}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		require.NoError(e.t, err)
		add(path, "/bin/"+filepath.Base(program))
		linked, err := exec.Command("ldd", path).Output()
		require.NoError(e.t, err)
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(linked), -1) {
			add(library, library)
		}
	}
	for _, folder := range folders {
		require.NoError(e.t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir():
				return archive.WriteHeader(&tar.Header{Name: path[1:] + "/", Mode: 0o755})
			case entry.Type().IsRegular() && filepath.Ext(path) != ".a": // which is large, and only for linkers
				add(path, path)
			}
			return nil
		}))
	}
	require.NoError(e.t, archive.Flush()) // busybox's archive follows, and has the end
	command := e.client("import", "--change", "ENV PATH=/bin", "-", name)
	command.Stdin = io.MultiReader(&buffer, busybox(e.t))
	output, err := command.CombinedOutput()
	require.NoError(e.t, err, "%s", output)
}
