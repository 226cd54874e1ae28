package rawexec

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/muster/muster/internal/driver"
)

// tick is the unit of time in /proc, on every architecture that Go runs on.
const tick = 10 * time.Millisecond

// Usage adds up the run's processes, so memory that they share counts for each.
func (r run) Usage(context.Context) (usage driver.Usage, _ error) {
	const user, system, childrenUser, childrenSystem = 11, 12, 13, 14 // among the fields after the name
	pids, err := r.Processes()
	for _, pid := range pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= childrenSystem {
			continue // it has ended
		}
		usage.User += duration(fields[user]) + duration(fields[childrenUser])
		usage.System += duration(fields[system]) + duration(fields[childrenSystem])
		usage.RSS += size(status, "VmRSS")
		usage.Swap += size(status, "VmSwap")
	}
	return usage, err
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
