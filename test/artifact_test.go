package test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

func TestArtifactsAreFetchedOnceAndRetriedByThePolicy(t *testing.T) {
	t.Parallel()
	const text = `{{env "NOMAD_TASK_NAME"}}`
	var steady, flaky atomic.Int32
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/dc1/steady":
			steady.Add(1)
		case r.URL.Path == "/flaky" && (flaky.Add(1) == 1 || r.Header.Get("Token") != "t"):
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = fmt.Fprint(w, text)
	}))
	defer files.Close()
	a := startAgent(t, durable+"client {\n artifact { http_max_size = \"5GB\" }\n}")
	submitGroup(t, a, "web", shellTask("t", fmt.Sprintf(`
restart { attempts = 3 }
artifact { source = "%s/${node.datacenter}/steady" }
artifact {
  source      = "%[1]s/flaky"
  destination = "${NOMAD_ALLOC_DIR}/deep/file"
  mode        = "file"
  headers { Token = "${NOMAD_TASK_NAME}" }
}
template {
  source      = "local/steady"
  destination = "local/steady"
}`, files.URL), "exec sleep 600"))
	p := placedOn(t, a, "web")
	p.awaitEvent(a, "t", "cannot get the artifact "+files.URL+"/flaky: the server answered 502 Bad Gateway")
	p.starts("t", 1)
	require.Equal(t, text, p.read("alloc/deep/file"))
	require.Equal(t, "t", p.read("t/local/steady"))

	must(t, os.WriteFile(p.Dir+"/alloc/deep/file", []byte("the task's"), 0o644))
	p.crash("t")
	p.starts("t", 2)
	a.Stop()
	p.crash("t")
	a.Start()
	p.starts("t", 3)
	require.Equal(t, "the task's", p.read("alloc/deep/file"))
	require.Equal(t, []int32{1, 2}, []int32{steady.Load(), flaky.Load()})

	wrong := fmt.Sprintf("%x", sha256.Sum256(nil))
	submitGroup(t, a, "bad", shellTask("t", fmt.Sprintf("artifact {\n source = %q\n options { checksum = \"sha256:%s\" }\n}",
		strings.Replace(files.URL, "//", "//user:hush@", 1)+"/f?token=hush", wrong), "true"))
	bad := placedOn(t, a, "bad")
	awaitAllocStatus(t, a, bad.ID, api.AllocClientStatusFailed)
	events := bad.events(a, "t")
	require.Contains(t, events, fmt.Sprintf("cannot get the artifact %s/f: its sha256 checksum is %x, and should be %s\n", files.URL, sha256.Sum256([]byte(text)), wrong))
	require.NotContains(t, events+a.Log(), "hush")
	require.NoFileExists(t, bad.Dir+"/t/local/f")
}
