package store

import (
	"context"
	"fmt"
	"io"
	"reflect"

	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false -unexported
//msgp:tuple header
//msgp:ignore Entry Class kind

// FormatLevel is the highest level of commands that this build can apply.
const FormatLevel = 1

// A Command is a change as data, with the rule that applies it. A field that is
// not stored (`msg:"-"`) carries a result back to the proposer.
type Command interface {
	msgp.MarshalSizer
	msgp.Unmarshaler
	apply(*Tx) error
}

// A Writer commits commands to the log.
type Writer interface {
	// Write returns once the command is durable and applied, with its index or its refusal.
	Write(ctx context.Context, command Command) (index uint64, err error)
}

// A Class is a source of writes. Each has its own budget in the log, so that a
// flood of one cannot starve another.
type Class int

// The classes.
const (
	Operator Class = iota
	Placement
	NodeState
	CheckState
	Classes // how many there are
)

type kind struct {
	name  string
	class Class
	typ   reflect.Type
}

var (
	kindsByName = map[string]*kind{}
	kindsByType = map[reflect.Type]*kind{}
)

// command gives the command of type C the name that the log knows it by.
func command[C Command](name string, class Class) *kind {
	k := &kind{name, class, reflect.TypeFor[C]()}
	kindsByName[name], kindsByType[k.typ] = k, k
	return k
}

// ClassOf returns the class of a command.
func ClassOf(c Command) Class { return kindsByType[reflect.TypeOf(c)].class }

// An Entry is a command with all that it may know of the world outside the state.
type Entry struct {
	Command Command
	Time    model.Instant
	Seed    model.ID
	// Fence, if set, is the only term in which the command may apply.
	Fence uint64
}

// NewEntry wraps a command that is proposed now.
func NewEntry(c Command) Entry { return Entry{Command: c, Time: model.Now(), Seed: model.NewID()} }

type header struct {
	Kind  string
	Time  model.Instant
	Seed  model.ID
	Fence uint64
}

// Encode returns the command's format level, the header and the command.
func (e Entry) Encode() ([]byte, error) {
	h := header{kindsByType[reflect.TypeOf(e.Command)].name, e.Time, e.Seed, e.Fence}
	b, err := h.MarshalMsg(append(make([]byte, 0, 128+e.Command.Msgsize()), byte(LevelOf(e.Command))))
	if err != nil {
		return nil, err
	}
	return e.Command.MarshalMsg(b)
}

// Decode reads what Encode wrote.
func Decode(b []byte) (Entry, error) {
	if len(b) == 0 {
		return Entry{}, io.ErrUnexpectedEOF
	}
	if b[0] > FormatLevel {
		return Entry{}, newerFormat(int(b[0]))
	}
	var h header
	b, err := h.UnmarshalMsg(b[1:])
	if err != nil {
		return Entry{}, err
	}
	k := kindsByName[h.Kind]
	if k == nil {
		return Entry{}, fmt.Errorf("this muster does not know the command %q; run a newer one", h.Kind)
	}
	c := reflect.New(k.typ.Elem()).Interface().(Command)
	err = model.Unpack(b, c)
	return Entry{c, h.Time, h.Seed, h.Fence}, err
}

func newerFormat(level int) error {
	return fmt.Errorf("it has format %d and this muster reads up to %d; run a newer one", level, FormatLevel)
}
