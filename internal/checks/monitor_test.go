package checks_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/checks"
)

// exiting returns a command whose exit codes are the digits, the last for ever, and which prints how often it has run.
func exiting(digits string) checks.Command {
	runs := 0
	return func(_ context.Context, output io.Writer) (int, error) {
		runs++
		fmt.Fprint(output, runs)
		return int(digits[min(runs, len(digits))-1] - '0'), nil
	}
}

// reports runs a check for a while, and returns each report as its status and output.
func reports(t *testing.T, check checks.Check, period time.Duration) string {
	var seen []string
	synctest.Test(t, func(t *testing.T) {
		monitor := checks.Start(t.Context(), check, func(r checks.Result) { seen = append(seen, r.Status+"@"+r.Output) })
		time.Sleep(period)
		monitor.Stop()
	})
	return strings.Join(seen, " ")
}

func TestOnlySettledChangesAreReported(t *testing.T) {
	for _, c := range []struct {
		exits string
		check checks.Check
		want  string
	}{
		{"0001220", checks.Check{}, "passing@1 warning@4 critical@5 passing@7"},
		{"2", checks.Check{}, "critical@1"},
		{"002000", checks.Check{SuccessBeforePassing: 3}, "critical@3 passing@6"},
		{"0220222", checks.Check{FailuresBeforeCritical: 3}, "passing@1 critical@7"},
		{"02222", checks.Check{FailuresBeforeWarning: 2, FailuresBeforeCritical: 4}, "passing@1 warning@3 critical@5"},
		{"2", checks.Check{FailuresBeforeWarning: 1, FailuresBeforeCritical: 4}, "critical@1"},
		{"2", checks.Check{Initial: checks.Passing, FailuresBeforeCritical: 2}, "critical@2"},
	} {
		c.check.Probe, c.check.Interval = exiting(c.exits), time.Second
		require.Equal(t, c.want, reports(t, c.check, time.Minute), "exits %s", c.exits)
	}
}

func TestOutputAloneIsReportedSeldom(t *testing.T) {
	seen := reports(t, checks.Check{Probe: exiting("0"), Interval: time.Second, Refresh: time.Minute}, 150*time.Second)
	require.Equal(t, 3, strings.Count(seen, "passing"))
}

func TestAnEagerCheckHurriesOnlyUntilItsFirstSuccess(t *testing.T) {
	check := checks.Check{Probe: exiting("22202"), Interval: time.Minute, Eager: true}
	require.Equal(t, "passing@4", reports(t, check, 30*time.Second))
	check.Probe = exiting("2")
	require.Empty(t, reports(t, check, 59*time.Second))
	check.Probe = exiting("2")
	require.Regexp(t, `^critical@\d+$`, reports(t, check, 2*time.Minute))
}

func TestAProbeThatHangs(t *testing.T) {
	check := checks.Check{Interval: time.Second, Timeout: time.Minute, MaxOutput: 9}
	check.Probe = checks.Command(func(ctx context.Context, _ io.Writer) (int, error) {
		<-ctx.Done()
		return 0, nil
	})
	require.Equal(t, "critical@Timed out", reports(t, check, 2*time.Minute))
	require.Empty(t, reports(t, check, 30*time.Second), "stopping a check is no failure of its service")
}

// BenchmarkWaitingCheck shows the memory that a check takes between its probes.
func BenchmarkWaitingCheck(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		checks.Start(b.Context(), checks.Check{Probe: checks.TCP{}, Interval: time.Hour}, func(checks.Result) {}).Stop()
	}
}
