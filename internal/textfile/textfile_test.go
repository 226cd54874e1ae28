package textfile_test

import (
	"testing"

	"github.com/muster/muster/internal/textfile"
)

func TestDecode(t *testing.T) {
	for file, want := range map[string]string{
		"":                             "",
		"é\n":                          "é\n",
		"é\r\n":                        "é\n",
		"\xef\xbb\xbfé\r\n":            "é\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n":       "é\n",
		"a\rb":                         "a\rb",
		"\xe9":                         "\xe9", // left for the parser to refuse, with its line
	} {
		if got, err := textfile.Decode([]byte(file)); string(got) != want || err != nil {
			t.Errorf("Decode(%q) = %q, %v; want %q", file, got, err, want)
		}
	}
}
