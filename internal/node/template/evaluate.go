package template

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/node/vaulttoken"
)

// slowAnswer is how long a task waits for an answer before an event says so.
const slowAnswer = 3 * time.Second

type digest [sha256.Size]byte

// An evaluation follows one template from one set of answers to the next.
type evaluation struct {
	queries []render.Query
	tried   digest   // of the answers that it was last run with
	missing []string // what those lacked
	awaited []string // the queries that have no answer at all
}

// evaluate runs a template if it has all its answers and they are new. It reports whether that has made an output.
func (r *reader) evaluate(ctx context.Context, e *evaluation, describe func() (render.Request, error)) (output []byte, made bool, _ error) {
	for {
		var answers map[render.Query]render.Answer
		if answers, e.awaited = r.answers(e.queries); len(e.awaited) > 0 {
			return nil, false, nil
		}
		inputs := digestOf(e.queries, answers)
		if inputs == e.tried {
			return nil, false, nil
		}
		request, err := describe()
		if err != nil {
			return nil, false, err
		}
		request.Answers = answers
		result, err := r.render(ctx, request)
		if err != nil {
			return nil, false, err
		}
		e.tried, e.missing = inputs, result.Missing
		if result.Failure != "" && len(result.Queries) == 0 { // other answers may yet mend it
			result.Queries = e.queries
		}
		if e.queries = result.Queries; slices.ContainsFunc(e.queries, func(q render.Query) bool { return answers[q].Status == 0 }) {
			e.missing = nil
			continue
		}
		if e.tried = digestOf(e.queries, answers); result.Failure != "" {
			return nil, false, errors.New(result.Failure)
		}
		return result.Output, len(e.missing) == 0, nil
	}
}

// render adds what all of a task's templates have in common.
func (r *reader) render(ctx context.Context, request render.Request) (render.Result, error) {
	env, err := r.scope.OwnEnv(envSource)
	if err != nil {
		return render.Result{}, err
	}
	request.Env, request.Namespace = env.All(), r.scope.Alloc().Job.Namespace
	holder := vaulttoken.Of(r.scope)
	if holder != nil {
		request.VaultNamespace = holder.Namespace
	}
	result, err := r.engine.renderer.Render(ctx, request)
	if err != nil {
		return result, driver.Transient{Err: err}
	}
	if holder == nil && slices.ContainsFunc(result.Queries, func(q render.Query) bool { return q.Source == render.Vault }) {
		return render.Result{Failure: "it reads from Vault, and the task has no vault block"}, nil
	}
	return result, nil
}

func digestOf(queries []render.Query, answers map[render.Query]render.Answer) digest {
	hash := sha256.New()
	for _, query := range queries {
		fmt.Fprintf(hash, "%q %d %d ", query, answers[query].Status, len(answers[query].Body))
		hash.Write(answers[query].Body)
	}
	return digest(hash.Sum(nil))
}

// await calls step at each new answer until it returns no evaluation that is incomplete, and says meanwhile what they lack.
func (r *reader) await(ctx context.Context, step func() ([]*evaluation, error)) error {
	for slow, tick := false, time.Tick(slowAnswer); ; {
		incomplete, err := step()
		if err != nil || len(incomplete) == 0 {
			return err
		}
		r.tellMissing(incomplete, slow)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.woken:
		case <-tick:
			slow = true
		}
	}
}

func (r *reader) tellMissing(incomplete []*evaluation, slow bool) {
	const named = 3
	var lacking []string
	for _, e := range incomplete {
		if lacking = append(lacking, e.missing...); slow {
			lacking = append(lacking, e.awaited...)
		}
	}
	slices.Sort(lacking)
	if lacking = slices.Compact(lacking); len(lacking) > named {
		lacking = append(lacking[:named], fmt.Sprintf("and %d more", len(lacking)-named))
	}
	if len(lacking) > 0 {
		r.tell(fmt.Sprintf("Missing: %.1000s", strings.Join(lacking, ", ")))
	}
}

// tell does not repeat itself.
func (r *reader) tell(message string) {
	if message != r.told {
		r.told = message
		r.scope.Note("Template", message)
	}
}
