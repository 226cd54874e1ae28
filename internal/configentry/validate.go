package configentry

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"
)

// The limits on an entry's Meta.
const maxMetaPairs, maxMetaKey, maxMetaValue = 64, 128, 512

func validate(entry api.ConfigEntry) error {
	if err := errors.Join(checkName(entry), checkMeta(entry.GetMeta()), checkFields(reflect.ValueOf(entry))); err != nil {
		return err
	}
	return checkByKind(entry)
}

func checkName(entry api.ConfigEntry) error {
	only := map[string]string{api.ProxyDefaults: api.ProxyConfigGlobal, api.ExportedServices: "default"}[entry.GetKind()]
	name := entry.GetName()
	if proxy, ok := entry.(*api.ProxyConfigEntry); ok {
		name = proxy.Name // its method gives the right one, whatever it has
	}
	switch {
	case name == "":
		return errors.New("it needs a Name")
	case only != "" && name != only:
		return fmt.Errorf("its name must be %q", only)
	case strings.Contains(name, "*") && (name != "*" || entry.GetKind() != api.ServiceIntentions):
		return errors.New("its name cannot have a wildcard")
	}
	return nil
}

func checkMeta(meta map[string]string) error {
	for key, value := range meta {
		if len(meta) > maxMetaPairs || len(key) > maxMetaKey || len(value) > maxMetaValue {
			return fmt.Errorf("its Meta may have %d pairs, with keys of %d bytes and values of %d", maxMetaPairs, maxMetaKey, maxMetaValue)
		}
	}
	return nil
}

// checkFields applies the rules that hold for a field wherever it comes, in any kind.
func checkFields(v reflect.Value) error {
	var problems []error
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return checkFields(v.Elem())
		}
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			if element.Kind() == reflect.Pointer && element.IsNil() {
				return errors.New("a list has a null in it")
			}
			problems = append(problems, checkFields(element))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				problems = append(problems, checkField(field.Name, value), checkFields(value))
			}
		}
	}
	return errors.Join(problems...)
}

func checkField(name string, v reflect.Value) error {
	switch value := v.Interface().(type) {
	case api.MeshGatewayMode:
		return oneOf("MeshGateway.Mode", value, "none", "local", "remote")
	case api.ProxyMode:
		return oneOf(name, value, "transparent", "direct")
	case api.MutualTLSMode:
		return oneOf(name, value, "strict", "permissive")
	case api.LogSinkType:
		return oneOf("AccessLogs.Type", value, "file", "stderr", "stdout")
	case api.IntentionAction:
		return oneOf(name, value, "allow", "deny")
	case time.Duration, int:
		if v.Int() < 0 || strings.HasSuffix(name, "Port") && v.Int() > 65535 {
			return fmt.Errorf("%s is out of range: %v", name, value)
		}
	case string:
		return checkText(name, v)
	}
	return nil
}

func checkText(name string, v reflect.Value) error {
	switch text := v.String(); name {
	case "Namespace", "Partition", "SamenessGroup":
		if text != "default" || name == "SamenessGroup" {
			return fmt.Errorf("%s %q needs Consul Enterprise, and is not supported", name, text)
		}
	case "Protocol":
		if v.CanSet() {
			v.SetString(strings.ToLower(text))
		}
		return oneOf(name, strings.ToLower(text), "tcp", "http", "http2", "grpc")
	case "PathExact", "PathPrefix":
		if !strings.HasPrefix(text, "/") {
			return fmt.Errorf("%s %q must start with /", name, text)
		}
	case "Regex", "PathRegex":
		if _, err := regexp.Compile(text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	case "TLSMinVersion", "TLSMaxVersion", "MinVersion", "MaxVersion":
		return oneOf(name, text, "TLS_AUTO", "TLSv1_0", "TLSv1_1", "TLSv1_2", "TLSv1_3")
	}
	return nil
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s must be one of %q, not %q", name, allowed, value)
	}
	return nil
}

// need returns an error unless a rule holds.
func need(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// given counts the texts that are not empty.
func given(texts ...string) int {
	return len(slices.DeleteFunc(texts, func(text string) bool { return text == "" }))
}

// each joins the problems of a list's elements.
func each[T any](list []T, check func(T) error) error {
	var problems []error
	for _, element := range list {
		problems = append(problems, check(element))
	}
	return errors.Join(problems...)
}

// distinct refuses a list in which two elements have one key.
func distinct[T any, K comparable](what string, list []T, key func(T) K) error {
	seen := map[K]bool{}
	return each(list, func(element T) error {
		k := key(element)
		defer func() { seen[k] = true }()
		return need(!seen[k], "%s %v comes more than once", what, k)
	})
}
