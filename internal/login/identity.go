package login

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-bexpr"
	"github.com/mitchellh/pointerstructure"

	"github.com/muster/muster/internal/model"
)

// An Identity is the claims that an auth method maps, under their new names. One that is absent is empty.
type Identity struct {
	Value map[string]string   `bexpr:"value"`
	List  map[string][]string `bexpr:"list"`
}

// claims keeps numbers as they were written, since an ID may be too long for a float.
type claims map[string]any

func (c *claims) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

// find takes a claim's name, or a JSON pointer.
func (c claims) find(name string) any {
	if !strings.HasPrefix(name, "/") {
		return c[name]
	}
	found, _ := pointerstructure.Get(map[string]any(c), name) // a pointer to nothing is an absent claim
	return found
}

func mapClaims(c *model.AuthConfig, all claims) (_ *Identity, err error) {
	identity := &Identity{Value: map[string]string{}, List: map[string][]string{}}
	for claim, name := range c.ClaimMappings {
		if identity.Value[name], err = asText(claim, all.find(claim)); err != nil {
			return nil, err
		}
	}
	for claim, name := range c.ListClaimMappings {
		found := all.find(claim)
		items, isList := found.([]any)
		if !isList && found != nil {
			items = []any{found}
		}
		identity.List[name] = make([]string, len(items))
		for i, item := range items {
			if identity.List[name][i], err = asText(claim, item); err != nil {
				return nil, err
			}
		}
	}
	return identity, nil
}

func asText(claim string, value any) (string, error) {
	switch value.(type) {
	case nil:
		return "", nil
	case string, bool, json.Number:
		return fmt.Sprint(value), nil
	}
	return "", model.Invalidf("the claim %q holds a list or an object where the auth method maps a single value", claim)
}

// maxSelectorSteps bounds the parser, which backtracks.
const maxSelectorSteps = 2_000_000

func compile(selector string) (*bexpr.Evaluator, error) {
	evaluator, err := bexpr.CreateEvaluator(selector, bexpr.WithMaxExpressions(maxSelectorSteps))
	if err != nil {
		return nil, model.Invalidf("selector is invalid: %w", err)
	}
	return evaluator, nil
}

// CheckSelector refuses one that cannot be read.
func CheckSelector(selector string) (err error) {
	if selector != "" {
		_, err = compile(selector)
	}
	return err
}

// Matches reports whether a selector picks the identity. The empty one picks all.
func (i *Identity) Matches(selector string) (matches bool, err error) {
	if selector == "" {
		return true, nil
	}
	evaluator, err := compile(selector)
	if err != nil {
		return false, err
	}
	// The library panics on some operators that do not suit their values.
	defer func() {
		if fault := recover(); fault != nil {
			matches, err = false, fmt.Errorf("%v", fault)
		}
	}()
	matches, err = evaluator.Evaluate(i)
	return matches && err == nil, err
}

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{\s*(value\.[\w.-]+|auth_method_name|auth_method_type)\s*\}`)
})

// CheckTemplate refuses a name with a ${...} that Expand would not fill in.
func CheckTemplate(template string) error {
	if strings.Contains(placeholder().ReplaceAllString(template, ""), "${") {
		return model.Invalidf("%q may use only ${value.NAME}, ${auth_method_name} and ${auth_method_type}", template)
	}
	return nil
}

// Expand fills in a name, and reports whether there was something for each place. What it puts in is never expanded again.
func (i *Identity) Expand(template string, method *model.AuthMethod) (text string, whole bool) {
	whole = true
	text = placeholder().ReplaceAllStringFunc(template, func(place string) string {
		switch name := placeholder().FindStringSubmatch(place)[1]; name {
		case "auth_method_name":
			return method.Name
		case "auth_method_type":
			return string(method.Type)
		default:
			value := i.Value[strings.TrimPrefix(name, "value.")]
			whole = whole && value != ""
			return value
		}
	})
	return text, whole
}

// A Binding is what a rule grants to one identity.
type Binding struct {
	Type model.BindType
	Name string
}

// Bind applies a method's rules. One that cannot be evaluated is logged, and grants nothing; nor does one whose name needs an absent claim.
func (d *Desk) Bind(identity *Identity, method *model.AuthMethod, rules []*model.BindingRule) (bindings []Binding) {
	for _, rule := range rules {
		matches, err := identity.Matches(rule.Selector)
		if err != nil {
			d.Logger.Warn("cannot evaluate a binding rule's selector", "rule", rule.ID, "error", err)
		}
		if name, whole := identity.Expand(rule.BindName, method); matches && whole {
			bindings = append(bindings, Binding{rule.BindType, name})
		}
	}
	slices.SortFunc(bindings, func(a, b Binding) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(bindings)
}
