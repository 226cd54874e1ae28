package fingerprint

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A CoreTime is how a core has spent its time since boot, in the kernel's ticks.
type CoreTime struct {
	Name               string
	User, System, Idle float64 // in hundredths of a second
}

// reservableCores returns the cores that tasks may reserve: of those that the agent may use, the
// offered ones, or all if none is, less the withheld ones.
func reservableCores(usable model.CoreSet, offered, withheld string) (cores model.CoreSet, numWithheld int, _ error) {
	var sets [2]model.CoreSet
	for i, setting := range []struct{ name, list string }{{"reservable_cores", offered}, {"reserved.cores", withheld}} {
		var err error
		if sets[i], err = model.ParseCoreSet(setting.list); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", setting.name, err)
		}
	}
	if cores = sets[0]; cores == nil {
		cores = slices.Clone(usable)
	}
	if i := slices.IndexFunc(cores, func(core uint16) bool { return !slices.Contains(usable, core) }); i >= 0 {
		return nil, 0, fmt.Errorf("reservable_cores has core %d, and the agent can pin tasks only to the cores %q", cores[i], usable)
	}
	isWithheld := func(core uint16) bool { return slices.Contains(sets[1], core) }
	// One that the agent may not use was never counted in the node's CPU.
	return slices.DeleteFunc(cores, isWithheld), len(usable) - len(slices.DeleteFunc(slices.Clone(usable), isWithheld)), nil
}
