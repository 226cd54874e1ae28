package rawexec

import (
	"context"

	"github.com/muster/muster/internal/driver"
)

// Usage adds up the run's processes, so memory that they share counts for each.
func (r run) Usage(context.Context) (driver.Usage, error) {
	pids, err := r.Processes()
	usage := driver.Usage{Processes: driver.MeasureProcesses(pids)}
	for _, process := range usage.Processes {
		usage.User += process.User
		usage.System += process.System
		usage.RSS += process.RSS
		usage.Swap += process.Swap
	}
	return usage, err
}
