package simulate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// Ignored lists the fields of a file that Load accepts but does not read.
func Ignored(file []byte) []string {
	var entries any
	if text, err := textfile.Decode(file); err != nil || json.Unmarshal(text, &entries, model.JSON) != nil {
		return nil
	}
	ignored := map[string]bool{}
	findIgnored(entries, reflect.TypeFor[[]description](), "", ignored)
	return slices.Sorted(maps.Keys(ignored))
}

func findIgnored(value any, in reflect.Type, path string, ignored map[string]bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if in.Kind() == reflect.Slice {
				findIgnored(item, in.Elem(), path, ignored)
			}
		}
	case map[string]any:
		if in.Kind() != reflect.Struct {
			return
		}
		fields := reflect.VisibleFields(in)
		for name, member := range value {
			bare := strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "") // as model.JSON matches it
			i := slices.IndexFunc(fields, func(f reflect.StructField) bool {
				return !f.Anonymous && strings.EqualFold(cmp.Or(f.Tag.Get("json"), f.Name), bare)
			})
			if i < 0 {
				ignored[path+name] = true
			} else {
				findIgnored(member, fields[i].Type, path+name+".", ignored)
			}
		}
	}
}
