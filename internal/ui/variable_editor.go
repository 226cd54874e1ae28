package ui

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
)

func variableForms() []form { return []form{{"variable", saveVariable}} }

type variableEditor struct {
	openVariable
	Namespaces []string // for a new one
	Back       string
}

// An itemField's Was is its name escaped, since a field would drop a line break.
type itemField struct {
	Name, Was string
	spelled
}

func (e variableEditor) Blank() itemField { return itemField{spelled: spellValue("")} }

func (e variableEditor) Fields() (fields []itemField) {
	for _, name := range slices.Sorted(maps.Keys(e.Items)) {
		fields = append(fields, itemField{oneLine(name), escape(name), spellValue(e.Items[name])})
	}
	return fields
}

func oneLine(name string) string {
	return strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ").Replace(name)
}

func newVariable(v *visit) (variableEditor, error) {
	v.Head = head{Crumbs: []link{{Label: "Variables", URL: "/ui/variables"}}, Title: "New variable"}
	e := variableEditor{Namespaces: v.namespaces(), Back: "/ui/variables"}
	e.Namespace, e.Path = v.Namespace(), v.Query.Get("path")
	return e, nil
}

func (s *submission) items() (map[string]string, error) {
	items, names := map[string]string{}, s.Values["name"]
	if slices.ContainsFunc([]string{"was", "value", "spelling"}, func(field string) bool { return len(s.Values[field]) != len(names) }) {
		return nil, model.Invalidf("The form is not whole; load the page again.")
	}
	for i, name := range names {
		if was, err := url.PathUnescape(s.Values["was"][i]); err == nil && oneLine(was) == name {
			name = was
		}
		value, err := spelled{s.Values["value"][i], s.Values["spelling"][i]}.value()
		switch _, twice := items[name]; {
		case err != nil:
			return nil, err
		case name == "" && len(value) == 0:
			continue
		case name == "":
			return nil, model.Invalidf("Each value needs a name.")
		case twice:
			return nil, model.Invalidf("Two items have the name %q.", name)
		}
		items[name] = string(value)
	}
	if len(items) == 0 {
		return nil, model.Invalidf("A variable needs at least one item.")
	}
	return items, nil
}

func saveVariable(s *submission) (outcome, error) {
	key := model.VariableKey{Namespace: s.Get("namespace"), Path: strings.TrimSpace(s.Get("path"))}
	items, err := s.items()
	if err = cmp.Or(key.Validate(), err); err != nil {
		return outcome{}, err
	}
	put := variableCall("PUT", key)
	put.Path += "&cas=" + escape(s.expected())
	err = s.Ask(put, struct{ Items map[string]string }{items}, nil)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.Status == http.StatusConflict {
		return s.variableConflict(refused, items)
	}
	saved := outcome{Toast: "Saved " + key.Path, Go: "/ui/variables"}
	if err == nil && s.Ask(variableCall("GET", key), nil, nil) == nil { // a token may write what it cannot read
		saved.Go = variableURL(key)
	}
	return saved, err
}

// variableConflict names the items that differ, and keeps their values folded away.
func (s *submission) variableConflict(refused *refusal, mine map[string]string) (outcome, error) {
	var theirs openVariable
	if json.Unmarshal([]byte(refused.Body), &theirs, model.JSON) != nil {
		return outcome{}, refused
	}
	if theirs.ModifyIndex == 0 && s.expected() == "0" {
		return outcome{}, model.Conflictf("The variable is locked, and only the lock's holder can change it.")
	}
	maps.DeleteFunc(theirs.Items, func(name, value string) bool {
		own, has := mine[name]
		return has && own == value
	})
	return s.conflict("variable", theirs.ModifyIndex, view{"their-items", theirs.Items}), nil
}
