package command

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// A Choice is a word that may come next, with a few words about it.
type Choice struct{ Word, About string }

// A Source lists the names that may fill a slot, such as the jobs for JOB.
type Source struct {
	Command string // words in the names of the commands that it serves, or none for all
	Slots   string // names from a row's Args, and flags with their dash
	List    Lister
}

// A Lister may return more than what starts with the prefix. It cannot fail, since a shell has nowhere to say so.
type Lister func(ctx context.Context, prefix string) []Choice

// Complete returns the last word of an unfinished command line, given without the program's name, and what it may become.
func (p *Program) Complete(ctx context.Context, line string) (last string, choices []Choice) {
	words, last := split(line)
	if len(words) > 0 && words[0] == "help" {
		words = words[1:]
	}
	cmd, args := p.find(words)
	if cmd.Define != nil {
		choices = p.newCall(cmd).complete(ctx, args, last)
	} else if len(args) == 0 {
		for word, summary := range p.children(cmd) {
			choices = append(choices, Choice{word, summary})
		}
	}
	choices = slices.DeleteFunc(choices, func(c Choice) bool {
		return !strings.HasPrefix(c.Word, last) || strings.ContainsFunc(c.Word+c.About, unicode.IsControl)
	})
	slices.SortFunc(choices, func(a, b Choice) int { return strings.Compare(a.Word, b.Word) })
	return last, slices.CompactFunc(choices, func(a, b Choice) bool { return a.Word == b.Word })
}

func (c *Call) complete(ctx context.Context, args []string, last string) (choices []Choice) {
	var awaiting *flag.Flag // the flag just before the last word, if that is its value
	colorFlags(c.Flags)
	c.Command.Define(c)
	if n := len(args); n > 0 && strings.HasPrefix(args[n-1], "-") {
		if awaiting = c.Flags.withValue(args[n-1]); awaiting != nil {
			args = args[:n-1]
		}
	}
	_ = c.Flags.Parse(args) // as far as it goes, for the address and the namespace
	c.Args = c.Flags.Args()
	name, value, joined := strings.Cut(last, "=")
	switch {
	case len(c.Args) > 0 || awaiting == nil && !strings.HasPrefix(last, "-"):
		return c.fill(ctx, c.Command.slot(len(c.Args)), last)
	case awaiting != nil:
		return c.fill(ctx, slotsOf(awaiting), last)
	case !joined:
		for _, option := range c.Flags.options() {
			choices = append(choices, Choice{"-" + option.Name, option.Usage})
		}
	case c.Flags.withValue(name) != nil:
		for _, choice := range c.fill(ctx, slotsOf(c.Flags.withValue(name)), value) {
			choices = append(choices, Choice{name + "=" + choice.Word, choice.About})
		}
	}
	return choices
}

// withValue returns the flag that a word names, unless it is a switch.
func (f *Flags) withValue(word string) *flag.Flag {
	found := f.Lookup(strings.TrimLeft(word, "-"))
	if found != nil {
		if b, ok := found.Value.(interface{ IsBoolFlag() bool }); ok && b.IsBoolFlag() {
			return nil
		}
	}
	return found
}

// slotsOf names a flag's value by the flag, and by the kind that its usage gives.
func slotsOf(f *flag.Flag) []string {
	kind, _ := flag.UnquoteUsage(f)
	return []string{"-" + f.Name, "<" + kind + ">"}
}

// slot returns the names that Args has for the argument at a position.
func (c *Command) slot(position int) []string {
	slots := strings.Fields(c.Args)
	if len(slots) == 0 || position >= len(slots) && !strings.Contains(slots[len(slots)-1], "...") {
		return nil
	}
	return strings.Split(strings.Trim(slots[min(position, len(slots)-1)], "[.]"), "|")
}

// fill asks the first source that serves one of the slots.
func (c *Call) fill(ctx context.Context, slots []string, prefix string) []Choice {
	var sources []Source
	if c.Sources != nil {
		sources = c.Sources()
	}
	for _, source := range append(sources, Source{Slots: "FILE PATH <file> <folder> <path>", List: files}) {
		serves := func(slot string) bool { return slices.Contains(strings.Fields(source.Slots), slot) }
		if slices.ContainsFunc(slots, serves) && (source.Command == "" || strings.Contains(" "+c.Command.Name+" ", " "+source.Command+" ")) {
			choices := slices.DeleteFunc(source.List(ctx, prefix), func(c Choice) bool { return !strings.HasPrefix(c.Word, prefix) })
			if len(choices) == 1 && strings.HasSuffix(choices[0].Word, "/") && choices[0].Word != prefix {
				// A shell would put a space after a lone folder.
				choices = append(choices, source.List(ctx, choices[0].Word)...)
			}
			return choices
		}
	}
	return nil
}

func files(_ context.Context, prefix string) (choices []Choice) {
	folder, start := filepath.Split(prefix)
	onDisk := folder
	if below, ok := strings.CutPrefix(folder, "~/"); ok {
		onDisk = os.Getenv("HOME") + "/" + below
	}
	entries, _ := os.ReadDir(onDisk + ".")
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) || start == "" && strings.HasPrefix(name, ".") {
			continue
		}
		if info, err := os.Stat(onDisk + name); err == nil && info.IsDir() {
			name += "/"
		}
		choices = append(choices, Choice{Word: folder + name})
	}
	return choices
}

// split reads a line as a shell does, up to its first pipe or redirection. The last word may be unfinished or empty.
func split(line string) (words []string, last string) {
	var word strings.Builder
	var quote rune
	begun, escaped := false, false
	for _, r := range line {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			begun, escaped = true, true
		case r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '\'' || r == '"':
			begun, quote = true, r
		case strings.ContainsRune("|<>", r):
			return words, word.String()
		case !unicode.IsSpace(r):
			word.WriteRune(r)
			begun = true
		case begun:
			words, begun = append(words, word.String()), false
			word.Reset()
		}
	}
	return words, word.String()
}
