package driver

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"
)

// tick is the unit of time in /proc, on every architecture that Go runs on.
const tick = 10 * time.Millisecond

// MeasureProcesses returns what each process has taken, with its ended children. It finds none outside Linux.
func MeasureProcesses(pids []int) map[int]Usage {
	const user, system, childrenUser, childrenSystem = 11, 12, 13, 14 // among the fields after the name
	all := make(map[int]Usage, len(pids))
	for _, pid := range pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= childrenSystem {
			continue // it has ended
		}
		all[pid] = Usage{
			User: duration(fields[user]) + duration(fields[childrenUser]), System: duration(fields[system]) + duration(fields[childrenSystem]),
			RSS: size(status, "VmRSS"), Swap: size(status, "VmSwap"),
		}
	}
	return all
}

func duration(field []byte) time.Duration {
	ticks, _ := strconv.ParseInt(string(field), 10, 64)
	return time.Duration(ticks) * tick
}

func size(status []byte, name string) uint64 {
	var kilobytes uint64
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
	_, _ = fmt.Sscan(string(rest), &kilobytes)
	return kilobytes << 10
}
