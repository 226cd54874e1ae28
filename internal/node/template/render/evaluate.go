package render

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/consul-template/config"
	"github.com/hashicorp/consul-template/dependency"
	"github.com/hashicorp/consul-template/template"
)

// An evaluation is one template on its way to a result.
type evaluation struct {
	Request
	replay  *replay
	brain   *template.Brain
	lookups map[string]lookup // by the library's name for each
	files   []Query           // read by the latest pass
	unread  []string          // likewise, but for want of an answer
	secrets []string          // kept out of messages
}

// A lookup is what came of one of the library's dependencies.
type lookup struct {
	queries []Query
	reason  string // why it has no value, if there is more to say than that
}

// evaluate runs the template until the answers take it no further. Each pass may come upon queries that the last could not know of.
func evaluate(request Request, replay *replay) (result Result) {
	e := &evaluation{Request: request, replay: replay, brain: template.NewBrain(), lookups: map[string]lookup{}}
	parsed, err := template.NewTemplate(&template.NewTemplateInput{
		Contents: e.Text, LeftDelim: e.LeftDelim, RightDelim: e.RightDelim, ErrMissingKey: e.ErrorOnMissingKey,
		ExtFuncMap: e.functions(), FunctionDenylist: append([]string{"plugin", "writeToFile"}, e.Denied...),
	})
	replay.use(&e.Request)
	input := &template.ExecuteInput{Brain: e.brain, Config: &config.Config{Nomad: &config.NomadConfig{Namespace: &e.Namespace}}}
	for learnt := true; learnt && err == nil; {
		var pass *template.ExecuteResult
		e.files, e.unread, learnt = nil, nil, false
		if pass, err = parsed.Execute(input); err != nil {
			result.Queries = append(result.Queries, e.files...)
			if len(e.unread) > 0 { // it stumbled on the lack of a file's text
				result.Missing, err = e.unread, nil
			}
			break
		}
		if pass.Used.Len()+len(e.files) > maxQueries {
			return Result{Failure: fmt.Sprintf("it makes more than %d queries", maxQueries)}
		}
		result = Result{Output: pass.Output, Queries: e.files, Missing: e.unread}
		for _, d := range pass.Used.List() {
			learnt = e.lookUp(d) || learnt
			result.Queries = append(result.Queries, e.lookups[d.String()].queries...)
		}
		for _, d := range pass.Missing.List() {
			result.Missing = append(result.Missing, d.String()+e.lookups[d.String()].reason)
		}
	}
	if result.size() > maxOutput {
		return Result{Failure: fmt.Sprintf("it makes more than %d MiB of text", maxOutput>>20)}
	}
	if err != nil {
		result = Result{Failure: e.explain(err), Queries: result.Queries}
	} else if len(result.Missing) > 0 {
		result.Output = nil
	}
	slices.SortFunc(result.Queries, func(a, b Query) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Body, b.Body))
	})
	result.Queries = slices.Compact(result.Queries)
	return result
}

// lookUp has the library fetch a dependency from the answers, and reports whether that has given it a new value.
func (e *evaluation) lookUp(d dependency.Dependency) (learnt bool) {
	if _, tried := e.lookups[d.String()]; tried {
		return false
	}
	e.replay.asked, e.replay.unanswered = nil, false
	value, about, err := d.Fetch(e.replay.clients, new(dependency.QueryOptions))
	found := lookup{queries: e.replay.asked}
	switch {
	case e.replay.unanswered:
	case err != nil:
		found.reason = ": " + e.explain(err, d.String()+": ")
	case value != nil || !about.BlockOnNil:
		e.brain.Remember(d, value)
		learnt = true
	}
	if secret, ok := value.(*dependency.Secret); ok && secret != nil {
		e.conceal(secret.Data)
	}
	if items, ok := value.(*dependency.NomadVarItems); ok {
		for _, item := range *items {
			e.conceal(item.Value)
		}
	}
	e.lookups[d.String()] = found
	return learnt
}

// functions replaces those of the library's that would look at this process's environment and files.
func (e *evaluation) functions() map[string]any {
	env := func(name string) (string, bool) {
		value, ok := e.Env[name]
		if !ok { // as in NOMAD_PORT_my-label
			value, ok = e.Env[strings.ReplaceAll(name, "-", "_")]
		}
		return value, ok
	}
	return map[string]any{
		"env": func(name string) string { value, _ := env(name); return value },
		"envOrDefault": func(name, fallback string) string {
			if value, ok := env(name); ok {
				return value
			}
			return fallback
		},
		"mustEnv": func(name string) (string, error) {
			if value, _ := env(name); value != "" {
				return value, nil
			}
			return "", fmt.Errorf("the task has no value for %s", name)
		},
		"file": e.file,
	}
}

// file is answered with status 200 and the text, 404, or another status and what is wrong.
func (e *evaluation) file(name string) (string, error) {
	query := Query{Source: File, Path: name}
	if !slices.Contains(e.files, query) && len(e.files) <= maxQueries {
		e.files = append(e.files, query)
	}
	switch answer := e.Answers[query]; answer.Status {
	case http.StatusOK:
		return string(answer.Body), nil
	case 0, http.StatusNotFound:
		e.unread = append(e.unread, "file("+name+")")
		return "", nil
	default:
		return "", fmt.Errorf("%s", answer.Body)
	}
}

// conceal notes every text in a secret. The library hides only those at its top level, and only where they are not quoted.
func (e *evaluation) conceal(value any) {
	switch value := value.(type) {
	case string:
		if len(value) > 3 {
			quoted := strconv.Quote(value)
			e.secrets = append(e.secrets, value, quoted[1:len(quoted)-1])
		}
	case []any:
		for _, item := range value {
			e.conceal(item)
		}
	case map[string]any:
		for _, item := range value {
			e.conceal(item)
		}
	}
}

// explain makes one short line of the library's error, without the given noise.
func (e *evaluation) explain(err error, noise ...string) string {
	const longest = 400
	text := err.Error()
	for _, secret := range e.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	for _, words := range append(noise, `executing "" `, "Error making API request.") {
		text = strings.ReplaceAll(text, words, "")
	}
	text = regexp.MustCompile(`^(?:parse|execute): template: :(\d+)(?::\d+)?:`).ReplaceAllString(text, "line $1:")
	text = regexp.MustCompile(`URL: \w+ http://\S+`).ReplaceAllString(text, "")
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
