package artifact

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestS3(t *testing.T) {
	program, err := exec.LookPath("rclone")
	if err != nil {
		t.Skip("there is no rclone on PATH, to serve S3")
	}
	dir := t.TempDir()
	for name, text := range (files{"site/a b+c=é.txt": "odd", "site/d/f": "deep", "site-other": "no", "a.tgz": gzipOf(tarOf("f=x"))}) {
		name = filepath.Join(dir, "bucket", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := exec.Command(program, "serve", "s3", "--auth-key", "test-id,test-secret", "--addr", free.Addr().String(), dir)
	server.Env = []string{"HOME=" + t.TempDir()}
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond)

	const keys = "?aws_access_key_id=test-id&aws_access_key_secret=test-secret"
	bucket, site := "s3::http://"+free.Addr().String()+"/bucket/", files{"to/a b+c=é.txt": "odd", "to/d/f": "deep"}
	t.Setenv("AWS_ACCESS_KEY_ID", "test-id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	try(t, Settings{}, bucket, []trial{
		{source: "site/d/f" + keys, want: files{"to/f": "deep"}},
		{source: "site/d/f" + keys + "&region=eu-west-1&aws_access_token=t file", want: files{"to": "deep"}},
		{source: "a.tgz" + keys, want: files{"to/f": "x"}},
		{source: "site" + keys, want: site},
		{source: "site/" + keys + " dir", want: site},
		{source: "absent" + keys, fails: "no such object or folder"},
		{source: "site/d/f" + keys + "x", fails: "403 Forbidden"},
		{source: "site/d/f", fails: "the server answered 4"},
	})
	try(t, Settings{Environment: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}}, bucket, []trial{{source: "site/d/f", want: files{"to/f": "deep"}}})
}
