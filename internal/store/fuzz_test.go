package store

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
)

func FuzzEntry(f *testing.F) {
	for name, sample := range readSamples(f) {
		if strings.Contains(name, "/command/") {
			f.Add(sample)
		}
	}
	f.Fuzz(func(_ *testing.T, b []byte) {
		if entry, err := Decode(b); err == nil {
			_, _ = entry.Encode() // it may refuse, but not panic
		}
	})
}

// The input is what a snapshot compresses, or the checksums would stop nearly every change.
func FuzzSnapshot(f *testing.F) {
	plain, err := io.ReadAll(s2.NewReader(bytes.NewReader(readSamples(f)["1/snapshot"])))
	require.NoError(f, err)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, plain []byte) {
		var snapshot bytes.Buffer
		packed := s2.NewWriter(&snapshot, s2.WriterConcurrency(1), s2.WriterUncompressed(), s2.WriterBlockSize(chunkSize))
		_, err := packed.Write(plain)
		require.NoError(t, err)
		require.NoError(t, packed.Close())
		// A restore trusts the survey, and every server then has to load what passed it.
		if _, err := Survey(bytes.NewReader(snapshot.Bytes())); err == nil {
			require.NoError(t, New().Load(&snapshot))
		}
	})
}
