package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

type files = map[string]string

// download returns what a task's folder then holds, with a symlink as "-> TARGET".
func download(t *testing.T, f *Fetcher, spec model.Artifact) (files, error) {
	dir := t.TempDir()
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	from, failure := parse(&spec, strings.Clone)
	if failure == nil {
		failure = f.fetch(t.Context(), from, &target{root: root, name: "to"})
	}
	found := files{}
	require.NoError(t, walkFolder(dir)(func(e entry) error {
		if e.link != "" {
			found[e.name[1:]] = "-> " + e.link
		} else if e.mode.IsRegular() && !strings.Contains(e.name, "/.git/") {
			assert.Zero(t, e.mode&fs.ModeSetuid)
			text, err := os.ReadFile(dir + e.name)
			found[e.name[1:]] = string(text)
			return err
		}
		return nil
	}))
	return found, failure
}

// A trial has a source, with a mode after a space, and the files or the error that it gives.
type trial struct {
	source string
	want   files
	fails  string
}

func try(t *testing.T, settings Settings, prefix string, trials []trial) {
	t.Helper()
	f := New(settings, t.TempDir())
	for _, c := range trials {
		source, mode, _ := strings.Cut(c.source, " ")
		got, err := download(t, f, model.Artifact{GetterSource: prefix + source, GetterMode: mode})
		if c.fails == "" {
			assert.NoError(t, err, c.source)
		} else {
			assert.ErrorContains(t, err, c.fails, c.source)
		}
		if c.want != nil {
			assert.Equal(t, c.want, got, c.source)
		}
	}
	left, _ := os.ReadDir(f.cache.drafts)
	assert.Empty(t, left)
}

func serve(t *testing.T, content files) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if text, ok := content[r.URL.Path[1:]]; ok {
			_, _ = w.Write([]byte(text))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/", requests
}

// tarOf takes "NAME=TEXT", "NAME->SYMLINK", "NAME=>HARDLINK" and "NAME|" for a pipe.
func tarOf(entries ...string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range entries {
		name, text, _ := strings.Cut(e, "=")
		header := &tar.Header{Name: name, Mode: 0o4755, Size: int64(len(text))}
		for mark, kind := range map[string]byte{"->": tar.TypeSymlink, "=>": tar.TypeLink, "|": tar.TypeFifo} {
			if name, link, ok := strings.Cut(e, mark); ok {
				header, text = &tar.Header{Name: name, Linkname: link, Typeflag: kind}, ""
			}
		}
		_ = w.WriteHeader(header)
		_, _ = w.Write([]byte(text))
	}
	_ = w.Close()
	return b.String()
}

func zipOf(name, text string, mode fs.FileMode) string {
	var b bytes.Buffer
	w, header := zip.NewWriter(&b), &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(mode)
	file, _ := w.CreateHeader(header)
	_, _ = file.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func gzipOf(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestFilesAndArchives(t *testing.T) {
	app := tarOf("app-1/bin/run=x", "app-1/latest->bin/run", "./app-1/again=>app-1/bin/run")
	whole := files{"to/app-1/bin/run": "x", "to/app-1/latest": "-> bin/run", "to/app-1/again": "x"}
	zst, _ := zstd.NewWriter(nil)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("text")))
	url, _ := serve(t, files{
		"f": "text", "a//f": "doubled", "a.tar": app, "a.tar.gz": gzipOf(app), "blob": gzipOf(app), "a.tzst": string(zst.EncodeAll([]byte(app), nil)),
		"a.zip": zipOf("d/f", "z", 0o644), "f.gz": gzipOf("text"), "cut.tgz": gzipOf(app)[:len(gzipOf(app))-4],
		"gnu": strings.Repeat("0", 64) + "  other/f\r\n" + sum + " *./f\r\n", "bsd": "\ufeffSHA256 (f) = " + sum, "bare": sum + "\n", "none": sum + "  g",
	})
	try(t, Settings{}, url, []trial{
		{source: "f", want: files{"to/f": "text"}},
		{source: "a//f", want: files{"to/f": "doubled"}},
		{source: "f file", want: files{"to": "text"}},
		{source: "f?filename=g", want: files{"to/g": "text"}},
		{source: "f dir", fails: "has to be an archive"},
		{source: "absent", fails: "404 Not Found"},
		{source: "a.tar", want: whole},
		{source: "a.tar.gz dir", want: whole},
		{source: "a.tzst", want: whole},
		{source: "blob?archive=tgz", want: whole},
		{source: "a.tar?archive=false", want: files{"to/a.tar": app}},
		{source: "a.tar//app-*", want: files{"to/bin/run": "x", "to/latest": "-> bin/run", "to/again": "x"}},
		{source: "a.tar//other", fails: "it has no folder other"},
		{source: "a.tar file", fails: "more than one plain file"},
		{source: "a.zip", want: files{"to/d/f": "z"}},
		{source: "a.zip file", want: files{"to": "z"}},
		{source: "f.gz", want: files{"to/f": "text"}},
		{source: "f?archive=zip", fails: "not a sound zip archive"},
		{source: "cut.tgz", fails: "not a sound tar archive"},
		{source: "f?checksum=sha256:" + sum, want: files{"to/f": "text"}},
		{source: fmt.Sprintf("f?checksum=%x", md5.Sum([]byte("text"))), want: files{"to/f": "text"}},
		{source: "a.tar?checksum=" + sum, want: files{}, fails: "and should be " + sum},
		{source: "f?checksum=md5:" + sum, fails: "the whole digest in hex"},
		{source: "f?checksum=file:" + url + "gnu", want: files{"to/f": "text"}},
		{source: "f?checksum=file:" + url + "bsd", want: files{"to/f": "text"}},
		{source: "f?checksum=file:bare", want: files{"to/f": "text"}},
		{source: "f?checksum=file:none", fails: "has no line for f"},
		{source: "f?checksum=file:file:///f", fails: "not at an http or https URL"},
	})
}

func TestArchivesOfOtherCompressors(t *testing.T) {
	for program, format := range map[string]string{"xz": "xz", "bzip2": "bz2"} {
		cmd := exec.Command(program)
		cmd.Stdin = strings.NewReader(tarOf("f=x"))
		packed, err := cmd.Output()
		if err != nil {
			t.Skipf("cannot run %s: %v", program, err)
		}
		url, _ := serve(t, files{"a.tar." + format: string(packed)})
		try(t, Settings{}, url, []trial{{source: "a.tar." + format, want: files{"to/f": "x"}}})
	}
}

func TestArchivesStayInsideAndWithinLimits(t *testing.T) {
	url, _ := serve(t, files{
		"up.tar": tarOf("a/../../f=x"), "up.zip": zipOf("../f", "x", 0o644), "absolute.tar": tarOf("/f=x"),
		"link.tar": tarOf("l->/etc"), "link.zip": zipOf("l", "../..", fs.ModeSymlink|0o777), "chain.tar": tarOf("a->..", "b->a/.."),
		"through.tar": tarOf("l->..", "l/f=x"), "hard.tar": tarOf("h=>../f"), "pipe.tar": tarOf("p|"),
		"long.tar": tarOf("l->" + strings.Repeat("a/", 600)),
		"many.tar": tarOf("1=", "2=", "3=", "4="), "bomb.gz": gzipOf(strings.Repeat("0", 5<<20)), "large": strings.Repeat("0", 20_001),
	})
	try(t, Settings{MaxSize: 20_000, MaxUnpackedSize: 1e6, MaxFiles: 3}, url, []trial{
		{"up.tar", files{}, "leads outside the destination"},
		{"up.zip", files{}, "leads outside the destination"},
		{"absolute.tar", files{"to/f": "x"}, ""},
		{"link.tar", files{}, "leads outside the task's folder"},
		{"link.zip", files{}, "leads outside the task's folder"},
		{"chain.tar", files{}, "leads outside the task's folder"},
		{"through.tar", files{"to/l/f": "x"}, `its symlink "to/l" is also a folder`},
		{"hard.tar", files{}, "leads outside the destination"},
		{"pipe.tar", files{}, "a pipe"},
		{"long.tar", files{}, "more than 1024 bytes"},
		{"many.tar", nil, "limit of 3"},
		{"bomb.gz", files{}, "limit of 1.0 MB"},
		{"large", files{}, "limit of 20 kB"},
		{"large?filename=../f", files{}, "leads outside"},
	})
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"github.com/o/r/docs/x?ref=v1":               "git https://github.com/o/r?ref=v1 docs/x",
		"git@example.test:o/r.git//d":                "git ssh://git@example.test/o/r.git d",
		"git::https://example.test/r.zip":            "git https://example.test/r.zip ",
		"https://[::1]/f?b=%7e&checksum=0&a=1":       "http https://[::1]/f?b=%7e&a=1 ",
		"b.s3-eu-west-1.amazonaws.com/k/f":           "s3 https://b.s3-eu-west-1.amazonaws.com eu-west-1 k/f",
		"s3://b/k?region=eu-west-2":                  "s3 https://b.s3.eu-west-2.amazonaws.com eu-west-2 k",
		"s3::https://s3.amazonaws.com/b/k":           "s3 https://s3.amazonaws.com/b us-east-1 k",
		"s3://b.c.s3.us-west-2.amazonaws.com/k":      "s3 https://s3.us-west-2.amazonaws.com/b.c us-west-2 k",
		"file:///f":                                  "muster downloads over http, https, git and s3, not file",
		"hg::https://example.test/r":                 "muster downloads over http, https, git and s3, not hg",
		"git::file:///r":                             "git is used over http, https, ssh, git, not file",
		"git::ext::sh":                               "it needs a scheme, such as git::, s3:: or https",
		"git::ssh://-oOption/r":                      "it names no host",
		"git::https://example.test/r//../x":          "the folder after // leads outside it",
		"s3::https://example.test/b/k?aws_profile=p": "s3 takes the options aws_access_key_id, aws_access_key_secret, aws_access_token, region, version, not aws_profile",
	} {
		switch s, err := parse(&model.Artifact{GetterSource: address}, strings.Clone); {
		case err != nil:
			assert.Equal(t, want, err.Error(), address)
		case s.protocol == "s3":
			b, key := new(Fetcher).bucketOf(s)
			assert.Equal(t, want, fmt.Sprintf("s3 %s %s", b, key), address)
		default:
			assert.Equal(t, want, fmt.Sprintf("%s %s %s", s.protocol, s.url, s.subdir), address)
		}
	}
}

func TestHeadersGoToTheFirstServerAlone(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		switch to := r.FormValue("to"); to {
		case "":
			_, _ = fmt.Fprint(w, r.Header.Get("Private-Token"), r.Referer())
		case "never":
			<-r.Context().Done()
		default:
			http.Redirect(w, r, to, http.StatusFound)
		}
	}
	first, other := httptest.NewTLSServer(http.HandlerFunc(echo)), httptest.NewServer(http.HandlerFunc(echo))
	defer first.Close()
	defer other.Close()
	f := New(Settings{}, t.TempDir())
	spec := model.Artifact{GetterSource: first.URL + "/f", GetterHeaders: files{"private-token": "hush"}}
	_, err := download(t, f, spec)
	require.ErrorContains(t, err, "certificate")
	for to, want := range map[string]string{"/g": "hush", other.URL: ""} {
		spec.GetterInsecure, spec.GetterOptions = true, files{"to": to}
		got, err := download(t, f, spec)
		require.NoError(t, err)
		require.Equal(t, files{"to/f": want}, got)
	}
	try(t, Settings{}, other.URL, []trial{{source: "/f?to=file:///f", fails: "unsupported protocol"}})
	try(t, Settings{HTTPTimeout: 50 * time.Millisecond}, other.URL, []trial{{source: "/f?to=never", fails: "limit of 50ms"}})
}

func TestCache(t *testing.T) {
	content := files{"a": "aaaa", "b": "bbbb"}
	url, requests := serve(t, content)
	f := New(Settings{CacheSize: 6}, t.TempDir())
	get := func(name string, header files) {
		source := fmt.Sprintf("%s%s?checksum=%x", url, name, sha256.Sum256([]byte(content[name])))
		got, err := download(t, f, model.Artifact{GetterSource: source, GetterHeaders: header})
		assert.NoError(t, err)
		assert.Equal(t, files{"to/" + name: content[name]}, got)
	}
	var together sync.WaitGroup
	for range 8 {
		together.Go(func() { get("a", nil) })
	}
	together.Wait()
	require.EqualValues(t, 1, requests.Swap(0))

	kept, _ := filepath.Glob(f.cache.kept + "/*")
	require.NoError(t, os.WriteFile(kept[0], []byte("torn"), 0o600))
	get("a", nil)
	require.EqualValues(t, 1, requests.Swap(0), "a damaged copy is replaced")
	get("a", files{"Authorization": "another's"})
	require.EqualValues(t, 1, requests.Swap(0), "other credentials are put to the server")
	get("b", nil)
	kept, _ = filepath.Glob(f.cache.kept + "/*")
	require.Len(t, kept, 1)
}

func TestGit(t *testing.T) {
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("there is no git on PATH")
	}
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git init -q -b main r; cd r; git config user.name t; git config user.email t@example.test
		save() { git add -A; git commit -qm "$1"; git tag "$1"; }
		mkdir d; printf 1 > d/f; save v1; printf 2 > d/f; save v2; git rev-parse v1
		git checkout -qb other; ln -s ../../.. out; save linked; rm out
		printf '[submodule "s"]\npath = s\nurl = %s\n' "$PWD" > .gitmodules; mkdir s; git update-index --add --cacheinfo 160000,$(git rev-parse v1),s; save local
		git checkout -q main`)
	build.Dir, build.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	commit, err := build.CombinedOutput()
	require.NoError(t, err, string(commit))
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()
	try(t, Settings{}, "git::"+server.URL, []trial{
		{source: "/r", want: files{"to/d/f": "2"}},
		{source: "/r?ref=v1", want: files{"to/d/f": "1"}},
		{source: "/r//d?ref=" + string(commit[:8]), want: files{"to/f": "1"}},
		{source: "/r?ref=v1&depth=1", want: files{"to/d/f": "1"}},
		{source: "/r//d/f file", want: files{"to": "2"}},
		{source: "/r?ref=absent", fails: "git checkout failed"},
		{source: "/r?ref=--help", fails: "is not a branch"},
		{source: "/r?ref=linked", fails: "leads outside the task's folder"},
		{source: "/r?ref=local", want: files{}, fails: "transport 'file' not allowed"},
	})
}
