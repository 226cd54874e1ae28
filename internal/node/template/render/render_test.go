package render

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

func TestQueriesComeToLightStepByStep(t *testing.T) {
	r := NewRenderer()
	request := Request{Text: `{{key (key "pointer")}}`, Answers: map[Query]Answer{}}
	pointer, target := Query{Source: Consul, Path: "/v1/kv/pointer"}, Query{Source: Consul, Path: "/v1/kv/target"}
	want := func(want Result) {
		t.Helper()
		got, err := r.Render(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	want(Result{Queries: []Query{pointer}, Missing: []string{"kv.block(pointer)"}})
	request.Answers[pointer] = Answer{200, []byte(`[{"Value": "dGFyZ2V0"}]`)}
	request.Answers[target] = Answer{Status: 404}
	want(Result{Queries: []Query{pointer, target}, Missing: []string{"kv.block(target)"}})
	request.Answers[target] = Answer{200, []byte(`[{"Value": "/wA="}]`)}
	want(Result{Queries: []Query{pointer, target}, Output: []byte{0xff, 0}})
}

func TestTemplatesAreConfined(t *testing.T) {
	t.Setenv("OF_THE_AGENT", "hush")
	r := NewRenderer()
	for text, want := range map[string]string{
		`{{plugin "/bin/true"}}`:                                 "function is disabled",
		`{{writeToFile "f" "" "" "0644" "text"}}`:                "function is disabled",
		`{{mustEnv "OF_THE_AGENT"}}`:                             "the task has no value for OF_THE_AGENT",
		`{{sprig_env "OF_THE_AGENT"}}`:                           "not defined",
		`{{sprig_repeat 20000000 "x"}}`:                          "more than 16 MiB of text",
		`{{file (sprig_repeat 20000000 "x")}}`:                   "more than 16 MiB of text",
		`{{$s := "x"}}{{range 40}}{{$s = print $s $s}}{{end}}`:   "memory",
		`{{$d := sprig_dict}}{{sprig_set $d "self" $d | print}}`: "memory",
		`{{range loop 5000}}{{key (print .)}}{{end}}`:            "more than 4096 queries",
	} {
		result, err := r.Render(t.Context(), Request{Text: text})
		require.NoError(t, err, text)
		require.Contains(t, result.Failure, want, text)
		require.Empty(t, result.Output, text)
	}
	result, err := r.Render(t.Context(), Request{Text: `{{spew_dump 1}}{{envOrDefault "OF_THE_AGENT" "none"}}`})
	require.NoError(t, err)
	require.Equal(t, "none", string(result.Output))
}

func TestEndlessTemplateIsStopped(t *testing.T) {
	t.Parallel()
	result, err := NewRenderer().Render(t.Context(), Request{Text: `{{range 1000000000000}}{{end}}`})
	require.NoError(t, err)
	require.Equal(t, "it runs for more than 10s", result.Failure)
}

func TestFailuresQuoteNoSecret(t *testing.T) {
	result, err := NewRenderer().Render(t.Context(), Request{
		Text: `{{with secret "kv/data/a"}}{{parseInt .Data.data.password}}{{end}}`,
		Answers: map[Query]Answer{
			{Source: Vault, Path: "/v1/sys/internal/ui/mounts/kv/data/a"}: {Status: 404},
			{Source: Vault, Path: "/v1/kv/data/a"}:                        {200, []byte(`{"data": {"data": {"password": "hush\"\nhush"}}}`)},
		},
	})
	require.NoError(t, err)
	require.Contains(t, result.Failure, "[redacted]")
	require.NotContains(t, result.Failure, "hush")
}
