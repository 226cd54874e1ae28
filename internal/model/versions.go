package model

import (
	"fmt"
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// A VersionTable encodes each job version once, however many rows of one stream
// refer to it, and decodes them as shared again. The zero value is ready.
type VersionTable struct {
	written map[*JobVersion]int
	read    []*JobVersion
	groups  map[JobKey][]*TaskGroup // those of the last child that was read of each parent
}

// Append appends a reference to the version, and the version itself the first time.
func (t *VersionTable) Append(b []byte, version *JobVersion) ([]byte, error) {
	if n, ok := t.written[version]; ok {
		return msgp.AppendInt(b, n), nil
	}
	if t.written == nil {
		t.written = map[*JobVersion]int{}
	}
	n := len(t.written)
	t.written[version] = n
	return version.MarshalMsg(msgp.AppendInt(b, n))
}

// Read reads what Append appended.
func (t *VersionTable) Read(b []byte) (*JobVersion, []byte, error) {
	n, b, err := msgp.ReadIntBytes(b)
	switch {
	case err != nil:
		return nil, b, err
	case n < 0 || n > len(t.read):
		return nil, b, fmt.Errorf("reference to job version %d of %d", n, len(t.read))
	case n == len(t.read):
		t.read = append(t.read, new(JobVersion))
		b, err = t.read[n].UnmarshalMsg(b)
		t.shareGroups(&t.read[n].JobSpec)
	}
	return t.read[n], b, err
}

// shareGroups gives children one copy of their groups again.
func (t *VersionTable) shareGroups(spec *JobSpec) {
	family, isChild := spec.Parent()
	if !isChild {
		return
	}
	if t.groups == nil {
		t.groups = map[JobKey][]*TaskGroup{}
	}
	if same(reflect.ValueOf(t.groups[family]), reflect.ValueOf(spec.TaskGroups), false) {
		spec.TaskGroups = t.groups[family]
	}
	t.groups[family] = spec.TaskGroups
}

// Allocs is a list of allocations that is encoded together with their jobs.
type Allocs []*Alloc

// MarshalMsg appends the allocations.
func (allocs Allocs) MarshalMsg(b []byte) (_ []byte, err error) {
	var versions VersionTable
	b = msgp.AppendArrayHeader(b, uint32(len(allocs)))
	for _, alloc := range allocs {
		if b, err = versions.Append(b, alloc.Job); err != nil {
			return b, err
		}
		if b, err = alloc.MarshalMsg(b); err != nil {
			return b, err
		}
	}
	return b, nil
}

// UnmarshalMsg reads what MarshalMsg wrote.
func (allocs *Allocs) UnmarshalMsg(b []byte) ([]byte, error) {
	var versions VersionTable
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	for *allocs = nil; n > 0 && err == nil; n-- {
		alloc := new(Alloc)
		if alloc.Job, b, err = versions.Read(b); err == nil {
			b, err = alloc.UnmarshalMsg(b)
		}
		*allocs = append(*allocs, alloc)
	}
	return b, err
}

// Msgsize estimates the encoded size.
func (allocs Allocs) Msgsize() int { return 512 * len(allocs) }
