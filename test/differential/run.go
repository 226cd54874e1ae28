package differential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

// Run plays a script to both sides. Its error has a line for each difference that the file
// of allowances lacks, and for each allowance that nothing needed. See [allowance] for that file.
func Run(ctx context.Context, script, allowancesFile string, original, ours *Side) error {
	steps, errScript := parseScript(script)
	allowances, errAllowances := parseAllowances(allowancesFile)
	if err := errors.Join(errScript, errAllowances); err != nil {
		return err
	}
	var faults []error
	reported := map[string]bool{}
	for _, step := range steps {
		found, err := play(ctx, step, original, ours)
		if err != nil {
			return errors.Join(append(faults, fmt.Errorf("%s:%d: %s: %w", script, step.line, step, err))...)
		}
		for _, d := range found {
			d.field = cmp.Or(d.field, ".")
			if line := fmt.Sprintf("%s | %s | %s", step, d.field, d.kind); !allowed(allowances, step.String(), d) && !reported[line] {
				reported[line] = true
				faults = append(faults, fmt.Errorf("%s:%d: %s | the original has %s and muster %s", script, step.line, line, show(d.original), show(d.ours)))
			}
		}
	}
	for _, a := range allowances {
		if !a.used {
			faults = append(faults, fmt.Errorf("%s:%d: there is no such difference", allowancesFile, a.line))
		}
	}
	return errors.Join(faults...)
}

func play(ctx context.Context, step *step, original, ours *Side) ([]difference, error) {
	var theirs reply
	var errTheirs error
	var other sync.WaitGroup
	other.Go(func() { theirs, errTheirs = original.take(ctx, step) })
	mine, err := ours.take(ctx, step)
	other.Wait()
	switch {
	case errTheirs != nil:
		return nil, fmt.Errorf("the original: %w", errTheirs)
	case err != nil:
		return nil, fmt.Errorf("muster: %w", err)
	case step.quiet:
		return nil, nil
	}
	c := comparison{original: original, ours: ours}
	c.replies(theirs, mine)
	return c.found, nil
}
