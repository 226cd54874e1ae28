package jobspec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/jobspec"
)

func named(expression string) string { return "job \"j\" {\nname = " + expression + "\n}\n" }

// chain defines the locals l0 to ln, each from the one before, which step calls PREVIOUS.
func chain(first, step string, n int) string {
	var text strings.Builder
	for i := n; i > 0; i-- {
		fmt.Fprintf(&text, "l%d = %s\n", i, strings.ReplaceAll(step, "PREVIOUS", fmt.Sprint("local.l", i-1)))
	}
	return "locals {\n" + text.String() + "l0 = " + first + "\n}\n" + named(`"j"`)
}

func TestLimits(t *testing.T) {
	const (
		deep    = "nest at most"
		expands = "expands past the limit"
		huge    = "number out of range"
		wide    = `format("%100000s", "")`
	)
	many := strings.Repeat
	laughs := []byte("a0: &a0 [x, x]\\n")
	for i := range 60 {
		laughs = fmt.Appendf(laughs, "a%d: &a%d [*a%d, *a%[3]d]\\n", i+1, i+1, i)
	}
	merges := "m: &m {"
	for i := range 1000 {
		merges += fmt.Sprintf("k%d: 1, ", i)
	}
	merges += `}\nl: &l [` + many("*m,", 1000) + `]\nx: {` + many("<<: *l,", 1000) + `}\n`
	dynamic := func(block, content string) string {
		return fmt.Sprintf("dynamic %q {\nfor_each = range(1000)\nlabels = [\"x\"]\ncontent {\n%s}\n}\n", block, content)
	}
	for name, c := range map[string]struct{ text, want string }{
		"file size":         {many("#", jobspec.MaxFileSize+1), "larger than the limit"},
		"brackets":          {named(many("[", 10000)), deep},
		"stray closers":     {named(many("(]", 10000)), deep},
		"blocks":            {many("a {\n", 10000), deep},
		"interpolations":    {named(many(`"${`, 10000)), deep},
		"negations":         {named(many("!", 10000) + "true"), deep},
		"sums":              {named(many("1+", 10000) + "1"), deep},
		"sums over lines":   {named("(" + many("1+\n", 10000) + "1)"), deep},
		"sums in a for":     {named("{\nfor k in [] : k => " + many("1+\n", 10000) + "1}"), deep},
		"conditions":        {named(many("true ? 1 : ", 10000) + "1"), deep},
		"indexes":           {named("x" + many("[y]", 10000)), deep},
		"splats":            {named("x" + many("[*]", 10000)), deep},
		"directives":        {named(`"` + many("%{if true}", 10000) + `"`), deep},
		"heredoc":           {named("<<E\n" + many("x\n", 30000) + "E"), "lines times size"},
		"tokens":            {named("[" + many("1,", 130000) + "]"), "at most 250000 words"},
		"chain of locals":   {chain("1", "PREVIOUS", 10000), deep},
		"nested value":      {chain("1", "[PREVIOUS]", 300), deep},
		"doubling strings":  {chain(`"xx"`, `"${PREVIOUS}${PREVIOUS}"`, 60), expands},
		"doubling lists":    {chain(`"xx"`, `[PREVIOUS, PREVIOUS]`, 60), expands},
		"squaring":          {chain("10", "PREVIOUS * PREVIOUS", 60), huge},
		"nested for":        {named(many("[for a in range(1000) : ", 4) + "1]]]]"), expands},
		"for within try":    {named("try(" + many("[for a in range(1000) : ", 4) + `1]]]], "x")`), expands},
		"nested try":        {named(many("try(", 60) + wide + many(")", 60)), expands},
		"template loops":    {named(`"` + many("%{for a in range(1000)}", 4) + "x" + many("%{endfor}", 4) + `"`), expands},
		"dynamic":           {"job \"j\" {\n" + dynamic("group", dynamic("task", dynamic("scaling", ""))) + "}", expands},
		"optional default":  {"variable \"v\" { type = object({a = optional(any, " + many("[for a in range(1000) : ", 4) + "1]]]])}) }", expands},
		"range":             {named("range(1e9)"), "more than 1024 values"},
		"setproduct":        {named("setproduct(range(999), range(999), range(999))"), expands},
		"format width":      {named(`format("%999999999999s", "")`), expands},
		"format repeats":    {named(`format("` + many("%[1]s", 10000) + `", ` + wide + ")"), expands},
		"formatlist":        {named(`formatlist("%s%s", range(1000), ` + wide + ")"), expands},
		"indent":            {named(`indent(1e12, "\n")`), expands},
		"join":              {named("join(" + wide + ", range(1000))"), expands},
		"replace":           {named("replace(" + wide + `, "", ` + wide + ")"), expands},
		"regex_replace":     {named("regex_replace(" + wide + `, ".", ` + wide + ")"), expands},
		"bcrypt":            {named(`bcrypt("x", 31)`), "at most 13"},
		"jsondecode":        {named(`jsondecode("` + many("[", 5000) + `")`), deep},
		"YAML nesting":      {named(`yamldecode("` + many("[", 20000) + `")`), deep},
		"YAML aliases":      {named(`yamldecode("` + string(laughs) + `")`), expands},
		"YAML with a fault": {named(`yamldecode("` + merges + `[")`), "yaml: line 4"},
		"YAML key":          {named(`yamldecode("1e99999999: x")`), huge},
		"exponent":          {named("1e99999999"), huge},
		"tiny exponent":     {named("1e-99999999"), huge},
		"quoted operand":    {named(`"1e99999999" % 7`), huge},
		"quoted argument":   {named(`ceil("1e99999999")`), huge},
		"quoted index":      {named(`[1]["1e99999999"]`), huge},
		"quoted format":     {named(`format("%d", "1e99999999")`), huge},
		"quoted in a set":   {named(`convert(["1e99999999"], set(number))`), huge},
		"quoted count":      {"job j {\npriority = \"1e99999999\"\n}", "whole number"},
		"long number":       {named(many("9", 5000)), "at most 1000 digits"},
		"division by zero":  {named("1/0"), huge},
		"groups":            {`{"ID": "j", "TaskGroups": [{}` + many(",{}", 5000) + "]}", "the limits are 5000"},
		"tasks":             {`{"ID": "j", "TaskGroups": [{"Tasks": [{}` + many(",{}", 10000) + "]}]}", "the limits are 5000 and 10000"},
		"name":              {named(wide), "longer than the limit of 512"},
		"messages":          {`{"ID": "j", "TaskGroups": [{}` + many(",{}", 4000) + "]}", "Missing task group name"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := run("check", source(c.text))
			if err == nil || !strings.Contains(err.Error(), c.want) || len(jobspec.Problems(err)) > 101 {
				t.Errorf("got %.500v, want %q", err, c.want)
			}
		})
	}
}

func TestLargeJobsWithinLimits(t *testing.T) {
	many := strings.Repeat
	for name, text := range map[string]string{
		"many operators on separate lines": "job j {\n" + many("constraint { value = -1 + 2 }\n", 2000) + "}",
		"many directives in a row":         named(`"` + many("%{if true}x%{endif}", 2000) + `"`),
		"a long heredoc":                   named("<<-E\n" + many("  some text\n", 5000) + "E"),
		"a hash that looks like a number":  named(`format("%s-%d", {"1e234567" = "12e45678"}["1e234567"], 1)`),
		"such a hash in YAML":              named(`yamldecode("'1e234567': x")["1e234567"]`),
		"lookups in a loop":                "locals { all = range(1000) }\n" + named(`join("", [for i in local.all : local.all[i]])`),
		"a thousand groups": "job j {\ndynamic group {\nfor_each = range(1000)\nlabels = [\"g${group.value}\"]\ncontent {\ntask t {\nenv {\n" +
			"A = \"${group.value}-${NOMAD_ALLOC_ID}\"\n}\n}\n}\n}\n}",
	} {
		if _, err := jobspec.Parse(source(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestInvisibleMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"job j {\r}":         "job:1:8: a line ends in a lone carriage return",
		"job\u00a0j {}":      "job:1:4: the invisible character U+00A0",
		named("<<-E \nx\nE"): "job:2:8: a heredoc opens with <<NAME at the very end of its line",
	} {
		if _, err := jobspec.Parse(source(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
