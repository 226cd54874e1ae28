package lang

import (
	"strings"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"
)

func yamlCost(args []cty.Value) float64 { return 16 * length(args[0]) }

// decodeYAML first reads the text with a library that shows its tree, since the decoder has no limits.
// What that one cannot read goes no further: the decoder would expand all that comes before the fault.
func (s *Scope) decodeYAML(args []cty.Value) (cty.Value, error) {
	var document yaml.Node
	switch err := yaml.Unmarshal([]byte(text(args[0])), &document); {
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
		s.refuse(s.call, "YAML may nest at most %d deep", MaxDepth)
	case err != nil:
		return cty.NilVal, err
	case s.payYAML(&document, 0):
		return ctyyaml.YAMLDecodeFunc.Call(args)
	}
	return cty.DynamicVal, nil
}

// payYAML charges for each alias as all that it stands for.
func (s *Scope) payYAML(n *yaml.Node, depth int) bool {
	if depth > MaxDepth {
		s.refuse(s.call, "YAML may nest at most %d deep", MaxDepth)
	}
	if !s.spend(s.call, valueWeight+float64(len(n.Value))) || n.Alias != nil && !s.payYAML(n.Alias, depth+1) {
		return false
	}
	for i, child := range n.Content {
		// The decoder reads such a key as a number, and prints that.
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; isKey && isYAMLNumeral(child) {
			s.checkNumeral(s.call, strings.ReplaceAll(child.Value, "_", ""))
		}
		if !s.payYAML(child, depth+1) {
			return false
		}
	}
	return true
}

func isYAMLNumeral(n *yaml.Node) bool {
	quoted := n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	return !quoted && strings.Trim(n.Value, "0123456789+-._eEpP") == ""
}
