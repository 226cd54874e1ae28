package jobspec_test

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/model"
)

// TestScenarios runs the files in testdata/scenarios. A case is a command and a job file:
//
//	parse    prints the submitted form
//	source   prints what is stored with it
//	compile  prints the spec
//	check    prints the warnings and errors
//
// With in=job, in=group or in=task the text is put inside a valid job, after 1, 2 or 5
// lines. A line "#var k=v" or "#env K=V" adds an input, "#lax" turns off
// Strict, "#server" forbids files, and the text after each "#var-file" is one.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var in string
			d.MaybeScanArgs(t, "in", &in)
			var out strings.Builder
			warnings, result, err := run(d.Cmd, scenarioSource(d.Input, in))
			for _, warning := range warnings {
				fmt.Fprintln(&out, "warning:", warning)
			}
			if err != nil && !errors.Is(err, model.ErrInvalid) {
				t.Errorf("%s: %v is not an ErrInvalid", d.Pos, err)
			}
			for _, problem := range jobspec.Problems(err) {
				fmt.Fprintln(&out, problem)
			}
			if err == nil {
				show(t, &out, result, map[string]string{"group": "TaskGroups[0].", "task": "TaskGroups[0].Tasks[0]."}[in])
			}
			return out.String()
		})
	})
}

func scenarioSource(input, in string) jobspec.Source {
	const task = "task \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"x\" }\n"
	texts := strings.Split(input, "\n#var-file\n")
	body := map[string]string{
		"":      "%s\n",
		"job":   "job \"j\" {\n%s\ngroup \"g\" {\n" + task + "}\n}\n}\n",
		"group": "job \"j\" {\ngroup \"g\" {\n%s\n" + task + "}\n}\n}\n",
		"task":  "job \"j\" {\ngroup \"g\" {\n" + task + "%s\n}\n}\n}\n",
	}[in]
	src := source(fmt.Sprintf(body, texts[0]))
	src.Dir = "testdata"
	for i, text := range texts[1:] {
		src.VarFiles = append(src.VarFiles, jobspec.File{Name: fmt.Sprint("vars", i+1), Body: []byte(text + "\n")})
	}
	for line := range strings.SplitSeq(texts[0], "\n") {
		switch directive, value, _ := strings.Cut(line, " "); directive {
		case "#var":
			src.Vars = append(src.Vars, value)
		case "#env":
			src.Env = append(src.Env, value)
		case "#lax":
			src.Strict = false
		case "#server":
			src.Dir = ""
		}
	}
	return src
}

func source(text string) jobspec.Source {
	return jobspec.Source{File: jobspec.File{Name: "job", Body: []byte(text)}, Strict: true}
}

func run(command string, src jobspec.Source) (warnings []string, result any, err error) {
	parsed, err := jobspec.Parse(src)
	if err != nil {
		return nil, nil, err
	}
	switch command {
	case "source":
		parsed.Submission.Source = ""
		return nil, parsed.Submission, nil
	case "compile":
		spec, _, err := jobspec.Compile(parsed.Job)
		return nil, spec, err
	case "check":
		warnings, err := parsed.Check()
		return append(parsed.Warnings, warnings...), "ok", err
	}
	return parsed.Warnings, parsed.Job, nil
}

// show prints a line for each value under the prefix that is not zero.
func show(t *testing.T, out *strings.Builder, result any, prefix string) {
	var tree any
	roundTrip(t, result, &tree)
	var walk func(path string, v any)
	walk = func(path string, v any) {
		object, isObject := v.(map[string]any)
		list, _ := v.([]any)
		switch {
		case v == nil || v == "" || v == false || v == 0.0:
		case path == "" && !isObject:
			fmt.Fprintln(out, v)
		case isObject && !strings.HasSuffix(path, ".Config") && !strings.HasSuffix(path, ".Policy"):
			for _, key := range slices.Sorted(maps.Keys(object)) {
				walk(strings.TrimPrefix(path+"."+key, "."), object[key])
			}
		case len(list) > 0 && reflect.TypeOf(list[0]) == reflect.TypeFor[map[string]any]():
			for i, element := range list {
				walk(fmt.Sprintf("%s[%d]", path, i), element)
			}
		case strings.HasPrefix(path, prefix):
			text, _ := json.Marshal(v, json.Deterministic(true))
			fmt.Fprintf(out, "%s %s\n", path[len(prefix):], text)
		}
	}
	walk("", tree)
}

func roundTrip(t testing.TB, from, to any) {
	t.Helper()
	text, err := json.Marshal(from, model.JSON)
	if err == nil {
		err = json.Unmarshal(text, to, model.JSON)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, src jobspec.Source) *jobspec.Parsed {
	t.Helper()
	parsed, err := jobspec.Parse(src)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

const smallJob = `job "small" {
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args = ["-c", <<-EOT
          echo héllo
          echo ${NOMAD_ALLOC_ID}
        EOT
        ]
      }
    }
  }
}
`

func TestFilesSavedOnWindows(t *testing.T) {
	variants := func(text string) map[string][]byte {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(crlf))
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
		return map[string][]byte{"clean": []byte(text), "CRLF": []byte(crlf), "BOM": []byte("\ufeff" + crlf), "UTF-16LE": little, "UTF-16BE": big}
	}
	jobs := variants("variable \"v\" {}\n" + strings.Replace(smallJob, `"-c"`, "var.v", 1))
	vars := variants("v = <<EOT\nä\nEOT\n")
	jsons := variants("{\n\"ID\": \"ö\"\n}\n")
	for name := range jobs {
		parsed := parse(t, jobspec.Source{File: jobspec.File{Body: jobs[name]}, VarFiles: []jobspec.File{{Body: vars[name]}}})
		want := []any{"ä\n", "echo héllo\necho ${NOMAD_ALLOC_ID}\n"}
		if got := parsed.Job.TaskGroups[0].Tasks[0].Config["args"]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: args = %q, want %q", name, got, want)
		}
		if parsed.Submission.Source != string(jobs["clean"]) {
			t.Errorf("%s: stored source = %q", name, parsed.Submission.Source)
		}
		if id := *parse(t, jobspec.Source{File: jobspec.File{Body: jsons[name]}, JSON: true}).Job.ID; id != "ö" {
			t.Errorf("%s: JSON ID = %q", name, id)
		}
	}
}

func TestCheckLeavesTheJobAlone(t *testing.T) {
	parsed := parse(t, source(smallJob))
	if _, err := parsed.Check(); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(parsed.Job, parse(t, source(smallJob)).Job) {
		t.Error("Check changed the job")
	}
}

// A job that is read back from the API and submitted again is no new version, and its defaults draw no warning.
func TestResubmission(t *testing.T) {
	for _, jobType := range []string{"service", "batch"} {
		job := parse(t, source(smallJob)).Job
		job.Type = &jobType
		first, _, err := jobspec.Compile(job)
		if err != nil {
			t.Fatal(err)
		}
		var again *jobspec.Job
		roundTrip(t, first, &again)
		second, warnings, err := jobspec.Compile(again)
		if err != nil || len(warnings) > 0 || !first.Equal(second) {
			t.Errorf("%s: got %+v, %q, %v; want %+v", jobType, second, warnings, err, first)
		}
	}
}

// Any JSON of the right shape gets a spec that can be stored, or a refusal.
func TestCompileAnyJob(t *testing.T) {
	var fill func(t *rapid.T, v reflect.Value)
	fill = func(t *rapid.T, v reflect.Value) {
		if rapid.IntRange(0, 15).Draw(t, "skip") == 15 {
			return
		}
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(t, v.Elem())
		case reflect.Struct:
			for _, field := range v.Fields() {
				if rapid.IntRange(0, 2).Draw(t, "field") < 2 {
					fill(t, field)
				}
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(t, v.Index(0))
		case reflect.Map:
			entry := reflect.New(v.Type().Elem()).Elem()
			fill(t, entry)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("a"), entry)
		case reflect.String:
			v.SetString(rapid.SampledFrom([]string{"a", "batch", "script", "signal", "csi", "http", "regexp", "fibonacci", "${", "../.."}).Draw(t, "text"))
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int, reflect.Int64:
			v.SetInt(rapid.Int64().Draw(t, "number"))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		var job *jobspec.Job
		fill(t, reflect.ValueOf(&job).Elem())
		if spec, _, err := jobspec.Compile(job); (spec == nil) != errors.Is(err, model.ErrInvalid) {
			t.Fatalf("spec %v with error %v", spec, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(smallJob))
	f.Add([]byte(`{"Job": {"ID": "j", "TaskGroups": [{"Tasks": [{"Config": {"a": [1]}}, null]}]}}`))
	f.Add([]byte("variable \"v\" { default = [1] }\nlocals { l = {for k, v in var.v : k => \"%{if true}${v}%{endif}\"} }\n" +
		"job j {\ndynamic group {\nfor_each = local.l\nlabels = [format(\"%s\", group.key)]\ncontent { count = try(x[0], 1) }\n}\n}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, err := jobspec.Parse(jobspec.Source{File: jobspec.File{Body: text}})
		if err == nil {
			_, err = parsed.Check()
		}
		if err != nil && !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%v is not an ErrInvalid", err)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		job := api.NewBatchJob("small", "small", "global", 50).AddTaskGroup(
			api.NewTaskGroup("g", 1).AddTask(api.NewTask("t", "raw_exec").SetConfig("command", "/bin/true")))
		if _, _, err := jobspec.Compile(form.Of(job)); err != nil {
			b.Fatal(err)
		}
	}
}
