package migrate

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
)

func newDir(t *testing.T) allocdir.Dir {
	dir := allocdir.Dir(filepath.Join(t.TempDir(), "dir"))
	t.Cleanup(func() { _ = dir.Remove() })
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func survey(t *testing.T, dir allocdir.Dir) map[string]string {
	found := map[string]string{}
	must(t, filepath.Walk(string(dir), func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		stat, name := info.Sys().(*syscall.Stat_t), path[len(dir):]
		found[name] = fmt.Sprint(info.Mode(), stat.Uid, stat.Gid)
		if target, err := os.Readlink(path); err == nil {
			found[name] += " -> " + target
		} else if info.Mode().IsRegular() {
			contents, _ := os.ReadFile(path)
			found[name] += fmt.Sprint(" ", stat.Nlink, " ", info.ModTime().UnixNano(), " ", string(contents))
		}
		return nil
	}))
	delete(found, "")
	return found
}

func TestArchiveKeepsTheDataAndNothingElse(t *testing.T) {
	from, to := newDir(t), newDir(t)
	must(t, os.Mkdir(string(from), 0o700))
	shell := func(script string) {
		cmd := exec.Command("sh", "-ec", script)
		if cmd.Dir = string(from); cmd.Run() != nil {
			t.Fatalf("failed: %s", script)
		}
	}
	shell(`mkdir -p alloc/data/locked web/local web/secrets; echo secret >web/secrets/token
		cd alloc/data; echo rows >db; ln db twin; : >empty; echo x >locked/file; echo y >"$(printf 'caf\351')" || true
		ln -s /etc/passwd absolute; ln -s ../../web/secrets relative; echo z >../../web/local/tool
		if [ $(id -u) = 0 ]; then chown -h 1234:5678 db absolute ../../web/local/tool; fi
		chmod 640 db; chmod 4755 ../../web/local/tool; chmod 500 locked`)
	want := survey(t, from)
	delete(want, "/web/secrets")
	delete(want, "/web/secrets/token")
	shell(`mkdir -p sly/secrets alloc/logs; echo secret >sly/secrets/token; ln -s secrets sly/local; mkfifo alloc/data/pipe`)

	var archive bytes.Buffer
	must(t, Pack(&archive, from, &model.TaskGroup{Tasks: []*model.Task{{Name: "web"}, {Name: "sly"}, {Name: "gone"}}}))
	_, err := Unpack(&archive, to)
	must(t, err)
	if diff := cmp.Diff(want, survey(t, to)); diff != "" {
		t.Fatal(diff)
	}
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(outside+"/own", nil, 0o600))
	before := survey(t, allocdir.Dir(outside))
	link := tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}
	for name, headers := range map[string][]tar.Header{
		"parent":          {{Name: "../file", Typeflag: tar.TypeReg}},
		"absolute":        {{Name: outside + "/file", Typeflag: tar.TypeReg}},
		"through a link":  {link, {Name: "link/file", Typeflag: tar.TypeReg}},
		"over a link":     {link, {Name: "link", Typeflag: tar.TypeDir, Mode: 0o777}},
		"hard link":       {link, {Name: "twin", Typeflag: tar.TypeLink, Linkname: "link/own"}},
		"a device's file": {{Name: "disk", Typeflag: tar.TypeBlock}},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, header := range headers {
			must(t, w.WriteHeader(&header))
		}
		must(t, w.Close())
		if _, err := Unpack(&archive, newDir(t)); err == nil || !cmp.Equal(before, survey(t, allocdir.Dir(outside))) {
			t.Errorf("%s: the error is %v, and outside is %v", name, err, survey(t, allocdir.Dir(outside)))
		}
	}
}
