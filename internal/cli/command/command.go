// Package command finds the command that a command line names, parses its flags
// and runs it. Help, suggestions and completion are made from the same rows.
package command

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/muster/muster/internal/cli/output"
)

// A Command is a row of a program's table. One without Define only groups others.
type Command struct {
	Name    string // all its words, such as "node pool list"
	Alias   string // a second name, if any
	Args    string // such as "ALLOC [TASK]" or "FILE...", which also sets how many are taken
	Summary string
	Help    string // what the summary and the flags leave unsaid
	Failure Exit   // the exit code for an error, if 1 means something else
	Absent  string // why muster does not have this command of Nomad's or Consul's, nor any below it

	// Define declares the command's flags on the call, and returns what to run once
	// they are parsed. It also runs to make help, so it must do nothing else.
	Define func(*Call) (run func() error)
}

// A Call is one run of a command.
type Call struct {
	Program  string
	Command  *Command
	Flags    *Flags
	Args     []string // what follows the flags
	In       io.Reader
	Out, Err *output.Printer

	// Sources, if Define sets it, says where the names that the command takes are to be found.
	Sources func() []Source
}

// Warn prints warnings on standard error.
func (c *Call) Warn(warnings ...string) {
	for _, warning := range warnings {
		c.Err.Styledf(output.Yellow, "Warning: %s", warning)
	}
}

// Attended reports whether a person is there to answer.
func (c *Call) Attended() bool {
	file, ok := c.In.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Unreachable reports whether an error means that nothing answers at an address.
func Unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

// An Exit is the error of a command that has said what went wrong and has only its
// exit code left to give. Any other error is printed, and gives 1 or its Failure.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// unknownCommand is the code that shells, and Nomad, give.
const unknownCommand = 127

// A Program is a name and its commands.
type Program struct {
	Name     string
	Summary  string
	Commands []Command
	Examples func(command string) []Example
}

// Run runs a command line, given without the program's name, and returns its exit code.
func (p *Program) Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "-help")
	}
	cmd, args := p.find(args)
	c := p.newCall(cmd)
	c.In, c.Out, c.Err = stdin, output.NewPrinter(stdout), output.NewPrinter(stderr)
	err := p.call(c, args)
	if err == nil {
		err = c.Out.Failure()
	}
	if code, ok := errors.AsType[Exit](err); ok {
		return int(code)
	}
	if err != nil {
		c.Err.Styledf(output.Red, "%v", err)
		return int(cmp.Or(cmd.Failure, 1))
	}
	return 0
}

// find returns the command that the most leading words name, and the other words.
func (p *Program) find(args []string) (*Command, []string) {
	found := &Command{Summary: p.Summary}
	for len(args) > 0 && args[0] != "" {
		name := strings.TrimPrefix(found.Name+" "+args[0], " ")
		i := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == name || c.Alias == name })
		if i < 0 {
			break
		}
		found, args = &p.Commands[i], args[1:]
	}
	return found, args
}

// newCall returns a call that has nothing to read and prints nowhere.
func (p *Program) newCall(cmd *Command) *Call {
	return &Call{
		Program: p.Name, Command: cmd, Flags: newFlags(),
		In: strings.NewReader(""), Out: output.NewPrinter(io.Discard), Err: output.NewPrinter(io.Discard),
	}
}

func (p *Program) call(c *Call, args []string) error {
	if c.Command.Absent != "" {
		return fmt.Errorf("there is no %q: %s", c.words(), c.Command.Absent)
	}
	if c.Command.Define == nil {
		return p.explainGroup(c, args)
	}
	run, err := c.prepare(args)
	if errors.Is(err, flag.ErrHelp) {
		p.help(c.Out, c.Command)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w\nRun \"%s -help\" for its usage", err, c.words())
	}
	c.Warn(c.Flags.warnings...)
	return run()
}

// prepare does all that comes before running a command.
func (c *Call) prepare(args []string) (run func() error, err error) {
	noColor, forceColor := colorFlags(c.Flags)
	run = c.Command.Define(c)
	err = c.Flags.parse(args)
	for _, stream := range []*output.Printer{c.Out, c.Err} {
		stream.Color = !*noColor && (*forceColor || stream.Terminal)
	}
	if c.Args = c.Flags.Args(); err == nil {
		err = c.Command.checkCount(len(c.Args))
	}
	return run, err
}

// Check finds the command that a line names, and says what is wrong with its flags and arguments. It runs nothing.
func (p *Program) Check(line string) (*Command, error) {
	words, _ := split(line + " ")
	cmd, args := p.find(words)
	if cmd.Define == nil {
		return cmd, errors.New("there is no such command")
	}
	_, err := p.newCall(cmd).prepare(args)
	return cmd, err
}

func colorFlags(f *Flags) (no, force *bool) {
	f.General(func() {
		no = f.Bool("no-color", false, "Use no colour. Or set NO_COLOR or NOMAD_CLI_NO_COLOR.")
		force = f.Bool("force-color", false, "Use colour in a pipe too. Or set NOMAD_CLI_FORCE_COLOR.")
	})
	*no = os.Getenv("NO_COLOR") != "" || os.Getenv("NOMAD_CLI_NO_COLOR") != ""
	*force = os.Getenv("NOMAD_CLI_FORCE_COLOR") != ""
	return no, force
}

func (c *Command) checkCount(given int) error {
	names := strings.Fields(c.Args)
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "[") })
	switch {
	case given < len(required):
		return fmt.Errorf("missing argument %s", required[given])
	case given > 0 && len(names) == 0:
		return errors.New("this command takes no arguments")
	case given > len(names) && !strings.Contains(c.Args, "..."):
		return fmt.Errorf("too many arguments: expected %s", c.Args)
	}
	return nil
}

// words is the command as one types it.
func (c *Call) words() string { return strings.TrimSpace(c.Program + " " + c.Command.Name) }
