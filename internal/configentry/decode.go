// Package configentry holds the rules of Consul's config entries: how they are read,
// what makes one valid, and who may see and change it. Their shapes are the official client's.
package configentry

import (
	"bytes"
	"encoding/base64"
	"encoding/json" // the client's types have its marshalling methods
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// MaxSize bounds an entry, as text and as stored.
const MaxSize = 512 << 10

// Parse reads an entry in HCL or JSON. The name is for messages.
func Parse(name string, text []byte) (api.ConfigEntry, error) {
	if len(text) > MaxSize {
		return nil, model.Invalidf("%s: a config entry may be at most %d KiB", name, MaxSize>>10)
	}
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, model.Invalidf("%s: %w", name, err)
	}
	var values map[string]any
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) { // not as a document, which cannot tell [{}] from {}
		if err := json.Unmarshal(text, &values); err != nil {
			return nil, model.Invalidf("%s: malformed JSON: %w", name, err)
		}
		return Decode(values)
	}
	entries, err := document.Parse(name, text)
	if err != nil {
		return nil, model.Invalidf("%w", err)
	}
	return Decode(document.Values(entries))
}

// Decode fills in the entry of the kind that the values name, in CamelCase or snake_case,
// and refuses a field that the kind does not have.
func Decode(values map[string]any) (api.ConfigEntry, error) {
	values = maps.Clone(values)
	kind := take(values, "kind")
	if kind == "" {
		return nil, model.Invalidf("Payload does not contain a kind/Kind key at the top level")
	}
	entry, err := blank(kind)
	if err != nil {
		return nil, err
	}
	if kind == api.MeshConfig {
		if name := take(values, "name"); name != "" && name != api.MeshConfigMesh {
			return nil, model.Invalidf("the name of the mesh entry is %q", api.MeshConfigMesh)
		}
	}
	var seen mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: entry, Metadata: &seen, WeaklyTypedInput: true, MatchName: isField,
		DecodeHook: mapstructure.ComposeDecodeHookFunc(
			mapstructure.StringToTimeDurationHookFunc(), mapstructure.StringToTimeHookFunc(time.RFC3339), adapt),
	})
	if err == nil {
		err = decoder.Decode(values)
	}
	if err == nil && len(seen.Unused) > 0 {
		err = fmt.Errorf("invalid config key %q", slices.Min(seen.Unused))
	}
	if err != nil {
		return nil, model.Invalidf("Request decoding failed: %w", err)
	}
	return entry, nil
}

// take removes a text from the values, in whatever case its name is.
func take(values map[string]any, name string) (text string) {
	for key, value := range values {
		if strings.EqualFold(key, name) {
			text, _ = value.(string)
			delete(values, key)
		}
	}
	return text
}

func isField(key, field string) bool {
	key = strings.ToLower(strings.ReplaceAll(key, "_", ""))
	field = strings.ToLower(field)
	return key == field || field == "peer" && key == "peername" || (field == "minversion" || field == "maxversion") && key == "tls"+field
}

// adapt takes a list of one object for the object, as HCL's JSON form writes a block, and base64 for bytes.
func adapt(_, to reflect.Type, value any) (any, error) {
	if list, ok := value.([]any); ok && len(list) == 1 && to.Kind() == reflect.Struct {
		return list[0], nil
	}
	if text, ok := value.(string); ok && to == reflect.TypeFor[[]byte]() {
		return base64.StdEncoding.DecodeString(text)
	}
	return value, nil
}

// CheckKind refuses a kind that there is not.
func CheckKind(kind string) error {
	_, err := blank(kind)
	return err
}

func blank(kind string) (api.ConfigEntry, error) {
	if kind == api.SamenessGroup || kind == api.RateLimitIPConfig || kind == api.RateLimit {
		return nil, model.Invalidf("config entries of kind %s belong to Consul Enterprise, and are not supported", kind)
	}
	entry, err := api.MakeConfigEntry(kind, "")
	if err != nil {
		return nil, model.Invalidf("%w", err)
	}
	return entry, nil
}

// KeyOf names an entry.
func KeyOf(entry api.ConfigEntry) model.ConfigKey {
	return model.ConfigKey{Kind: entry.GetKind(), Name: entry.GetName()}
}

// Row validates an entry by itself, puts it in its normal form, and returns what is stored.
func Row(entry api.ConfigEntry) (model.ConfigEntry, error) {
	stamp(entry, model.Stamp{})
	if err := validate(entry); err != nil {
		return model.ConfigEntry{}, model.Invalidf("invalid %s entry %q: %w", entry.GetKind(), entry.GetName(), err)
	}
	body, err := json.Marshal(entry)
	if err != nil {
		return model.ConfigEntry{}, model.Invalidf("invalid %s entry %q: %w", entry.GetKind(), entry.GetName(), err)
	}
	if len(body) > MaxSize {
		return model.ConfigEntry{}, model.Invalidf("the %s entry %q would be over the limit of %d KiB", entry.GetKind(), entry.GetName(), MaxSize>>10)
	}
	return model.ConfigEntry{Kind: entry.GetKind(), Name: entry.GetName(), Body: string(body)}, nil
}

// FromRow returns a stored entry, which the caller may change.
func FromRow(row *model.ConfigEntry) (api.ConfigEntry, error) {
	entry, err := api.MakeConfigEntry(row.Kind, row.Name)
	if err == nil {
		err = json.Unmarshal([]byte(row.Body), entry)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored %s entry %q cannot be read: %w", row.Kind, row.Name, err)
	}
	stamp(entry, row.Stamp)
	return entry, nil
}

// stamp sets the indexes, which every kind has as fields but none has a method for.
func stamp(entry api.ConfigEntry, s model.Stamp) {
	fields := reflect.ValueOf(entry).Elem()
	fields.FieldByName("CreateIndex").SetUint(s.CreateIndex)
	fields.FieldByName("ModifyIndex").SetUint(s.ModifyIndex)
}
