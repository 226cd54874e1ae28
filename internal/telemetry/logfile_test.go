package telemetry_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/telemetry"
)

func TestRotation(t *testing.T) {
	for name, c := range map[string]struct {
		rotation telemetry.Rotation
		want     []string // the files by name, of which the first is somebody else's and the last is current
	}{
		"never":     {telemetry.Rotation{}, []string{"other", "aabbccddee"}},
		"by size":   {telemetry.Rotation{Bytes: 5}, []string{"other", "aabb", "ccdd", "ee"}},
		"by age":    {telemetry.Rotation{Duration: 3 * time.Hour}, []string{"other", "aabbcc", "ddee"}},
		"keep two":  {telemetry.Rotation{Bytes: 1, MaxFiles: 2}, []string{"other", "cc", "dd", "ee"}},
		"keep none": {telemetry.Rotation{Bytes: 1, MaxFiles: -1}, []string{"other", "ee"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, os.WriteFile(filepath.Join(dir, "agent-2.log"), []byte("other"), 0o600))
				file, err := telemetry.OpenRotatingFile(filepath.Join(dir, "agent.log"), c.rotation)
				require.NoError(t, err)
				for _, record := range []string{"aa", "bb", "cc", "dd", "ee"} {
					_, err := file.Write([]byte(record))
					require.NoError(t, err)
					time.Sleep(time.Hour)
				}
				require.NoError(t, file.Close())
				paths, _ := filepath.Glob(filepath.Join(dir, "*"))
				var got []string
				for _, path := range paths {
					text, err := os.ReadFile(path)
					require.NoError(t, err)
					got = append(got, string(text))
				}
				require.Equal(t, c.want, got)
			})
		})
	}
}
