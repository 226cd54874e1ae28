package jobspec

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/lang"
	"github.com/muster/muster/internal/model"
)

// A jsonFile holds the job either under the name Job or at the top.
type jsonFile struct {
	Wrapped *Job `json:"Job"`
	Job
}

// isHCLAsJSON recognises {"job": {"name": {...}}}, which spells an HCL file in JSON.
func isHCLAsJSON(text []byte) bool {
	var top struct {
		Job jsontext.Value `json:"job"`
	}
	if json.Unmarshal(text, &top, jsontext.AllowDuplicateNames(true)) != nil {
		return false
	}
	var jobs map[string]jsontext.Value
	_ = json.Unmarshal(top.Job, &jobs, jsontext.AllowDuplicateNames(true)) // anything else has none
	for _, body := range jobs {
		if body.Kind() != '{' && body.Kind() != '[' { // such as the ID of Nomad's form
			return false
		}
	}
	return len(jobs) > 0 || top.Job.Kind() == '['
}

func parseJSON(file lang.File, report *diag.Report) (*Job, *diag.Origin) {
	r := &jsonReader{
		file: file, report: report, at: hcl.InitialPos,
		decoder: jsontext.NewDecoder(bytes.NewReader(file.Body), model.JSON),
		fields:  map[reflect.Type]map[string]reflect.StructField{},
	}
	var top jsonFile
	err := json.Unmarshal(file.Body, &top, model.JSON)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		report.Errorf(r.place(syntax.ByteOffset), "invalid JSON: %v", syntax.Err)
	} else if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		report.Errorf(r.place(mismatch.ByteOffset), "Unsuitable value for %s: %s is required", mismatch.JSONPointer, describe(mismatch.GoType))
	} else if err != nil {
		report.Errorf(r.place(0), "invalid JSON: %v", err)
	}
	if err != nil {
		return nil, nil
	}
	origin := r.value(reflect.TypeFor[jsonFile](), r.next())
	if top.Wrapped == nil {
		return &top.Job, origin
	}
	for name, parts := range origin.Parts {
		if name != "Wrapped" {
			report.Errorf(parts[0].Range, "%s is outside the Job object; move it inside", name)
		}
	}
	return top.Wrapped, origin.Parts["Wrapped"][0]
}

func describe(t reflect.Type) string {
	switch {
	case t == nil:
		return "another type"
	case t.Name() == "Duration":
		return "a whole number of nanoseconds"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "a value of type " + t.Kind().String()
}

// A jsonReader goes over well-formed JSON beside the Go types that it filled, to
// learn where each part is and which names have no field.
type jsonReader struct {
	file    lang.File
	report  *diag.Report
	decoder *jsontext.Decoder
	fields  map[reflect.Type]map[string]reflect.StructField
	at      hcl.Pos
}

// place converts an offset, which must not be before the last one.
func (r *jsonReader) place(offset int64) hcl.Range {
	passed := r.file.Body[r.at.Byte:min(int(offset), len(r.file.Body))]
	r.at.Byte += len(passed)
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		r.at.Line += bytes.Count(passed, []byte("\n"))
		r.at.Column, passed = 1, passed[last+1:]
	}
	r.at.Column += utf8.RuneCount(passed)
	return hcl.Range{Filename: r.file.Name, Start: r.at}
}

// next returns the place of the next token.
func (r *jsonReader) next() hcl.Range {
	rest := bytes.TrimLeft(r.file.Body[r.decoder.InputOffset():], " \t\r\n,:")
	return r.place(int64(len(r.file.Body) - len(rest)))
}

// members calls each for every member of the object or list that comes next.
func (r *jsonReader) members(each func()) {
	_, _ = r.decoder.ReadToken() // the text is known to be valid
	for !strings.ContainsRune("}]\x00", rune(r.decoder.PeekKind())) {
		each()
	}
	_, _ = r.decoder.ReadToken()
}

func (r *jsonReader) value(t reflect.Type, at hcl.Range) *diag.Origin {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	origin := diag.NewOrigin(at)
	if r.decoder.PeekKind() != '{' || t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		_ = r.decoder.SkipValue()
		return origin
	}
	r.members(func() {
		at := r.next()
		token, _ := r.decoder.ReadToken()
		name := token.String()
		if t.Kind() == reflect.Map {
			origin.Add(name, r.value(t.Elem(), at))
			return
		}
		field, ok := r.fieldsOf(t)[foldName(name)]
		switch {
		case !ok:
			r.unknown(t, name, at)
			_ = r.decoder.SkipValue()
		case r.decoder.PeekKind() == '[':
			r.members(func() { origin.Add(field.Name, r.value(field.Type.Elem(), r.next())) })
		default:
			origin.Add(field.Name, r.value(field.Type, at))
		}
	})
	return origin
}

func (r *jsonReader) unknown(in reflect.Type, name string, at hcl.Range) {
	if len(r.report.Warnings) > diag.MaxMessages {
		return
	}
	r.report.Warnf(at, "unknown field %q is ignored%s", name, diag.Suggest(name, func(yield func(string) bool) {
		for field := range maps.Values(r.fieldsOf(in)) {
			if !yield(jsonName(field)) {
				return
			}
		}
	}))
}

func (r *jsonReader) fieldsOf(t reflect.Type) map[string]reflect.StructField {
	if r.fields[t] == nil {
		r.fields[t] = map[string]reflect.StructField{}
		for _, field := range reflect.VisibleFields(t) {
			if !field.Anonymous && jsonName(field) != "-" {
				r.fields[t][foldName(jsonName(field))] = field
			}
		}
	}
	return r.fields[t]
}

func jsonName(field reflect.StructField) string {
	if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
		return name
	}
	return field.Name
}

// foldName equates names as model.JSON does, without regard to case, dashes or underscores.
func foldName(name string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "")))
}
