package differential

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"testing"
)

func sideOf(t *testing.T, bodies map[string]string) *Side {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refused" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, bodies[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return &Side{URL: server.URL, Vars: map[string]string{}}
}

func TestOnlyUnlistedDifferencesAndIdleAllowancesFail(t *testing.T) {
	const one, two = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
	original := sideOf(t, map[string]string{
		"/list":    `[{"Name": "b", "ID": "` + one + `", "ModifyIndex": 7}, {"Name": "a", "ID": "` + two + `", "ModifyIndex": 0}]`,
		"/" + one:  `{"Self": "` + one + `", "Tags": [], "Port": 1, "Old": 0, "Known": 1, "List": [1, 2]}`,
		"/refused": "no such thing",
	})
	ours := sideOf(t, map[string]string{
		"/list":    `[{"Name": "a", "ID": "` + one + `", "ModifyIndex": 3}, {"Name": "b", "ID": "` + two + `", "ModifyIndex": 9}]`,
		"/" + two:  `{"Self": "` + one + `", "Tags": null, "Port": "1", "New": 0, "Known": 2, "List": [1]}`,
		"/refused": "no such thing: try another",
	})
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"script":  "GET /list\nsort . Name\nlet b Name=b.ID\nGET /${b}\nGET /refused\n",
		"allowed": "GET /${b} | {Known,Other} | value | reason\n* | Idle | value | reason\n* | Rare | value? | reason\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{
		"script:1: GET /list | [].ModifyIndex | value",
		"script:4: GET /${b} | List | length",
		"script:4: GET /${b} | New | extra",
		"script:4: GET /${b} | Old | missing",
		"script:4: GET /${b} | Port | type",
		"script:4: GET /${b} | Self | value",
		"script:4: GET /${b} | Tags | null",
		"allowed:2: there is no such difference",
	}
	report := text(Run(t.Context(), "script", "allowed", original, ours))
	if got := regexp.MustCompile(`( \| the original has.*)?\n`).Split(report, -1); !slices.Equal(got, want) {
		t.Errorf("got\n%s", report)
	}
}
