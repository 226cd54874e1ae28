package config

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

const referencePath = "../../docs/reference/configuration.md"

const referenceHead = `# Configuration reference

<!-- Written by "go test ./internal/config -rewrite", from the comments of the settings' fields. -->

Every setting of an agent, in [Nomad's names](#nomads-names) and in [Consul's](#consuls-names). [Configuration](../configuration.md) says how files are read, merged and reloaded.

A name such as ` + "`ports.http`" + ` is ` + "`http`" + ` in the block ` + "`ports`" + `. Other names and flags for the same setting follow it. A later ` + "`false` or `0`" + ` replaces an earlier value only where the type has a †.
`

// TestReference reads the descriptions from the source, so that the binary need not carry them.
func TestReference(t *testing.T) {
	comments := fieldComments(t)
	page := new(strings.Builder)
	page.WriteString(referenceHead)

	page.WriteString("\n## Nomad's names\n\nThese are read by `muster agent` and `nomad agent`. The `discovery` block is muster's own.\n")
	nomad := defineFlags(flag.NewFlagSet("", flag.ContinueOnError), "muster")
	writeDialect(t, page, newLoader(), nomad, comments)

	page.WriteString("\n## Consul's names\n\nThese are read by `consul agent`.\n")
	consul := defineConsulFlags(flag.NewFlagSet("", flag.ContinueOnError))
	writeDialect(t, page, newConsulLoader(), consul, comments)

	if flag.Lookup("rewrite").Value.String() == "true" { // the scenarios' flag
		require.NoError(t, os.WriteFile(referencePath, []byte(page.String()), 0o644))
	}
	written, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	require.True(t, string(written) == page.String(), "the reference is stale: run go test ./internal/config -rewrite")
}

// fieldComments finds the comment of each field, by its path from a type's name.
func fieldComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	var add func(owner string, of ast.Expr)
	add = func(owner string, of ast.Expr) {
		if structure, ok := of.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					comments[owner+"."+name.Name] = sentence(cmp.Or(field.Doc.Text(), field.Comment.Text()))
					add(owner+"."+name.Name, field.Type)
				}
			}
		}
	}
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				add(spec.Name.Name, spec.Type)
			}
		}
	}
	return comments
}

func sentence(comment string) string {
	text := strings.Join(strings.Fields(comment), " ")
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// describeFields gives each field of a value its comment, by its address.
func describeFields(into map[any]string, owner string, structure reflect.Value, comments map[string]string) {
	for field, value := range structure.Fields() {
		if path := owner + "." + field.Name; value.Kind() == reflect.Struct {
			describeFields(into, cmp.Or(field.Type.Name(), path), value, comments)
		} else if field.IsExported() {
			into[value.Addr().Interface()] = comments[path]
		}
	}
}

func writeDialect(t *testing.T, page *strings.Builder, l *loader, f *flags, comments map[string]string) {
	descriptions := map[any]string{}
	describeFields(descriptions, "Agent", reflect.ValueOf(l.agent).Elem(), comments)

	names := map[*setting][]string{} // the usual one first
	for name, s := range l.named {
		names[s] = append(names[s], name)
	}
	blocks := map[string][]*setting{}
	for s, all := range names {
		first := l.spell(s.path)
		names[s] = append([]string{first}, slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(name string) bool { return name == first })...)
		block, _, nested := strings.Cut(first, ".")
		if !nested {
			block = ""
		}
		blocks[block] = append(blocks[block], s)
	}
	f.set.VisitAll(func(option *flag.Flag) {
		f.entries = nil
		if _ = option.Value.Set("1"); len(f.entries) == 0 { // one that stands for no setting may refuse
			_ = option.Value.Set("a=b")
		}
		for _, e := range f.entries {
			if s := l.named[e.Name]; s != nil {
				names[s] = append(names[s], "-"+option.Name)
			}
		}
	})

	for _, block := range slices.Sorted(maps.Keys(blocks)) {
		heading := "`" + block + "`"
		if block == "" {
			heading = "Top level"
		}
		fmt.Fprintf(page, "\n### %s\n\n| setting | type | default | reloads | meaning |\n| --- | --- | --- | --- | --- |\n", heading)
		slices.SortFunc(blocks[block], func(a, b *setting) int { return cmp.Compare(names[a][0], names[b][0]) })
		for _, s := range blocks[block] {
			description := descriptions[s.field.Addr().Interface()]
			if description == "" {
				t.Errorf("%s needs a comment on its field", names[s][0])
			}
			kind, usual := typeAndDefault(s)
			if s.zero && !l.agent.DiscoveryOnly {
				kind += " †"
			}
			fmt.Fprintf(page, "| %s | %s | %s | %s | %s |\n", quoted(names[s], "<br>"), kind, usual, map[bool]string{true: "yes"}[s.reload], description)
		}
	}
	writeUnsupported(page, l, Ignored, "Accepted with a warning", "These have no effect. There is no warning for the value in brackets, or else for `false` or `0`, since that is what muster does. `*` is any other name.")
	writeUnsupported(page, l, Refused, "Refused", "The agent does not start with one of these, unless it has such a value.")
}

func typeAndDefault(s *setting) (kind, usual string) {
	usual = fmt.Sprint(s.field.Interface())
	switch value := s.field.Interface().(type) {
	case bool:
		return "bool", "`" + usual + "`"
	case slog.Level:
		return "string", "`" + usual + "`"
	case time.Duration:
		kind, usual = "duration", strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(usual)
	case uint64:
		kind, usual = "size", humanize.Bytes(value)
	case int, int64, float64, Port:
		if kind = "number"; s.bytes {
			kind, usual = "size", humanize.IBytes(uint64(s.field.Int()))
		}
	case []string:
		kind, usual = "list", strings.Join(value, ", ")
	case map[string]string:
		kind = "map"
	case model.Secret:
		kind = "secret"
	default:
		if kind = "block"; s.field.Kind() == reflect.String {
			kind = "string"
		}
	}
	if s.field.IsZero() {
		return kind, ""
	}
	return kind, "`" + usual + "`"
}

func writeUnsupported(page *strings.Builder, l *loader, verdict Verdict, heading, lead string) {
	byFix := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(l.unsupported)) {
		rule, entry := l.unsupported[name], "`"+name+"`"
		if rule.harmless != nil {
			entry += " (" + cmp.Or(*rule.harmless, "none") + ")"
		}
		if rule.verdict == verdict {
			byFix[rule.fix] = append(byFix[rule.fix], entry)
		}
	}
	fmt.Fprintf(page, "\n### %s\n\n%s\n\n| settings | advice |\n| --- | --- |\n", heading, lead)
	for _, fix := range slices.Backward(slices.Sorted(maps.Keys(byFix))) {
		fmt.Fprintf(page, "| %s | %s |\n", strings.Join(byFix[fix], ", "), fix)
	}
}

func quoted(names []string, between string) string {
	return "`" + strings.Join(names, "`"+between+"`") + "`"
}
