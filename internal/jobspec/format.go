package jobspec

import (
	"bytes"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/lang"
)

// Format lays out any HCL file in the usual way. One that needs no change comes back as it
// was saved. Any other is UTF-8, and keeps its kind of line ending.
func Format(file File) ([]byte, error) {
	var report diag.Report
	var formatted []byte
	text := decodeText(file, &report)
	if !report.Failed() {
		formatted = lang.Format(text, &report)
	}
	switch {
	case report.Failed():
		return nil, report.Err()
	case bytes.Equal(formatted, text.Body):
		return file.Body, nil
	case bytes.Contains(file.Body, []byte("\r\n")):
		return bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n")), nil
	}
	return formatted, nil
}
