package ui

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
)

// ago is a moment, which the browser tells relative to now.
func ago(at model.Instant) template.HTML {
	if at == 0 {
		return "–"
	}
	return template.HTML(`<time datetime="` + at.Time().UTC().Format(time.RFC3339) + `"></time>`)
}

// prose sets what is between backticks as code.
func prose(text string) template.HTML {
	var html strings.Builder
	parts := strings.Split(text, "`")
	for i, part := range parts {
		switch part = template.HTMLEscapeString(part); {
		case i%2 == 0:
			html.WriteString(part)
		case i == len(parts)-1:
			html.WriteString("`" + part)
		default:
			html.WriteString("<code>" + part + "</code>")
		}
	}
	return template.HTML(html.String())
}

func number(n int) string { return humanize.Comma(int64(n)) }

// count says "1 node" or "2,000 nodes".
func count(n int, noun string) string {
	return number(n) + " " + english.PluralWord(n, noun, "")
}

func megabytes(mb int64) string { return humanize.IBytes(uint64(max(mb, 0)) << 20) }

func megahertz(mhz int64) string {
	if mhz < 1000 {
		return fmt.Sprintf("%d MHz", mhz)
	}
	return humanize.SIWithDigits(float64(mhz)*1e6, 1, "Hz")
}
