package config

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Denials say what a node will not do for a task.
type Denials struct {
	// The only drivers that the node offers; none means all.
	DriverAllowlist []string `setting:"client.options.driver.allowlist|client.options.driver.whitelist,commas"`
	// Drivers that the node does not offer.
	DriverDenylist []string `setting:"client.options.driver.denylist|client.options.driver.blacklist,commas"`
	// The agent's variables that tasks do not inherit, in place of the usual list of credentials.
	EnvDenylist []string `setting:"client.options.env.denylist|client.options.env.blacklist,commas"`
	// The users that tasks may not ask for. Unless it is set, that is root, for `exec` and the checked drivers.
	UserDenylist []string `setting:"client.options.user.denylist|client.options.user.blacklist,commas"`
	// The drivers that `user.denylist` applies to, in place of `exec` and `raw_exec`.
	CheckedDrivers []string `setting:"client.options.user.checked_drivers,commas"`

	ExecIDs    DeniedIDs `setting:"plugin.exec.config"`
	RawExecIDs DeniedIDs `setting:"plugin.raw_exec.config"`
	// Variables that are taken out of every `raw_exec` task's environment; `*` is a wildcard.
	RawExecEnv []string `setting:"plugin.raw_exec.config.denied_envvars"`
}

// DeniedIDs are the accounts that one driver's tasks may not run as.
type DeniedIDs struct {
	// User IDs that tasks may not run as, such as "0,10-15".
	UIDs IDRanges `setting:"denied_host_uids"`
	// Group IDs that a task's user may not have.
	GIDs IDRanges `setting:"denied_host_gids"`
}

// Offers reports whether tasks may use a driver.
func (d *Denials) Offers(driver string) bool {
	return !slices.Contains(d.DriverDenylist, driver) && (len(d.DriverAllowlist) == 0 || slices.Contains(d.DriverAllowlist, driver))
}

// IDs returns those that are denied to a driver.
func (d *Denials) IDs(driver string) DeniedIDs {
	return map[string]DeniedIDs{"exec": d.ExecIDs, "raw_exec": d.RawExecIDs}[driver]
}

// IDRanges lists user or group IDs, as in "0,10-15".
type IDRanges string

// Contains reports whether an ID is listed. A list that cannot be read contains all.
func (r IDRanges) Contains(id uint32) bool {
	spans, err := r.spans()
	return err != nil || slices.ContainsFunc(spans, func(span [2]uint64) bool { return span[0] <= uint64(id) && uint64(id) <= span[1] })
}

func (r IDRanges) spans() (spans [][2]uint64, _ error) {
	for _, item := range splitCommas(string(r)) {
		first, last, isSpan := strings.Cut(item, "-")
		if !isSpan {
			last = first
		}
		low, errLow := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
		high, errHigh := strconv.ParseUint(strings.TrimSpace(last), 10, 32)
		if errLow != nil || errHigh != nil || low > high {
			return nil, errors.New("not a list of IDs")
		}
		spans = append(spans, [2]uint64{low, high})
	}
	return spans, nil
}

func (l *loader) checkDenials() {
	for _, pattern := range l.agent.RawExecEnv {
		if _, err := path.Match(pattern, ""); err != nil {
			l.refuse("plugin.raw_exec.config.denied_envvars", "has %q, which is not a valid pattern", pattern)
		}
	}
}
