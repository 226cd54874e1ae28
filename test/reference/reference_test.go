// Package reference_test keeps the pages of docs/reference equal to the tables that they are made from.
package reference_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var rewrite = flag.Bool("rewrite", false, "write the pages afresh")

const remedy = "go test ./test/reference -rewrite"

type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *page) mustBe(t *testing.T, name string) {
	path, text := "../../docs/reference/"+name, "<!-- Made by `"+remedy+"`. -->\n"+p.String()
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	present, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, string(present) == text, "docs/reference/%s is stale: run %s", name, remedy)
}

// plain keeps text from being read as Markdown.
var plain = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "[", `\[`, "\n", " ").Replace
