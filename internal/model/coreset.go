package model

import (
	"slices"
	"strconv"
	"strings"
)

// MaxCores is one more than the highest number that a core may have.
const MaxCores = 1024

// A CoreSet lists processor cores by number, in ascending order.
type CoreSet []uint16

// ParseCoreSet reads a list such as "0-3,7".
func ParseCoreSet(list string) (set CoreSet, _ error) {
	var listed [MaxCores]bool
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		first, last, ok := parseRange(part)
		if !ok || last >= MaxCores {
			return nil, Invalidf("%q is not a core or a range of cores from 0 to %d", part, MaxCores-1)
		}
		for core := first; core <= last; core++ {
			if !listed[core] {
				set, listed[core] = append(set, core), true
			}
		}
	}
	slices.Sort(set)
	return set, nil
}

// String writes what ParseCoreSet reads.
func (s CoreSet) String() string {
	var parts []string
	for first := 0; first < len(s); {
		last, part := first, strconv.Itoa(int(s[first]))
		for last+1 < len(s) && s[last+1] == s[last]+1 {
			last++
		}
		if last > first {
			part += "-" + strconv.Itoa(int(s[last]))
		}
		parts, first = append(parts, part), last+1
	}
	return strings.Join(parts, ",")
}

// CoresOf returns the cores that are reserved for one of the allocation's tasks.
func (a *Alloc) CoresOf(name string) CoreSet {
	rest := a.Cores
	for _, task := range a.TaskGroup().Tasks {
		n := min(task.Resources.Cores, len(rest))
		if task.Name == name {
			return slices.Sorted(slices.Values(rest[:n]))
		}
		rest = rest[n:]
	}
	return nil
}

// SharesOf is the MHz of that many of the cores.
func (c NodeCPU) SharesOf(cores int) int64 {
	return c.Shares / int64(max(1, c.TotalCores)) * int64(cores)
}
