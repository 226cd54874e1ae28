package migrate

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/document"
)

func TestAReaderCanOnlyRead(t *testing.T) {
	var arrived atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	defer server.Close()
	from := newReader(Consul, Address{URL: server.URL})
	for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodDelete, http.MethodPatch} {
		_, err := from.send(t.Context(), from.client, method, "/v1/kv/a", nil, nil)
		require.ErrorContains(t, err, "only reads")
	}
	_, err := from.send(t.Context(), from.client, http.MethodGet, "/v1/kv/a", nil, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 1, arrived.Load())
}

func TestPagesHoldEachKeyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := []rune(rapid.SampledFrom([]string{"abéè", "ab/.\n\ufffd"}).Draw(t, "letters"))
		keys := rapid.SliceOfDistinct(rapid.StringOfN(rapid.RuneFrom(letters), 1, 5, -1), rapid.ID).Draw(t, "keys")
		limit := rapid.IntRange(1, 4).Draw(t, "limit")
		slices.Sort(keys)
		var covered []string
		for _, r := range cover(keys, "", limit) {
			page := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key != r.key && (!r.prefix || !strings.HasPrefix(key, r.key)) })
			require.True(t, addressable(r.key), "%q", r.key)
			if !slices.Contains(letters, '/') {
				require.LessOrEqual(t, len(page), limit)
			}
			covered = append(covered, page...)
		}
		require.True(t, slices.Equal(keys, covered), "%q", covered)
	})
}

func TestTheFieldsOfAgentsStandForSettingsThatExist(t *testing.T) {
	for program, fields := range map[Program]string{Nomad: nomadFields, Consul: consulFields} {
		for line := range strings.Lines(strings.TrimSpace(fields)) {
			entry := nest(strings.Split(strings.Fields(line)[1], "."), document.Entry{Values: []string{"1"}})
			_, found := config.CheckFragment(program.dialect(), []document.Entry{entry})
			for _, finding := range found {
				assert.NotContains(t, finding.Problem, "unknown setting")
			}
		}
	}
}
