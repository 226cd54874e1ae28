package validate

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/model"
)

// config refuses a config block that would fail its task on any node. What depends on the node, or on ${...}, is left to the driver.
func (c *checker) config(t *model.Task) {
	rules := func() {
		switch t.Driver {
		case taskconfig.Docker, taskconfig.Podman:
			for _, fault := range taskconfig.Check(t.Driver, t.Config) {
				c.fail(&t.Config, "%v", fault)
			}
		case "exec":
			c.command(t, "command", "args", "work_dir", "pid_mode", "ipc_mode", "cap_add", "cap_drop", "pids_limit")
		case "raw_exec":
			c.command(t, "command", "args", "work_dir", "oom_score_adj", "denied_envvars")
		}
	}
	if len(t.Config) == 0 { // as in a job that only tries out placement, on simulated nodes
		c.advise(rules)
	} else {
		rules()
	}
}

func (c *checker) command(t *model.Task, keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(t.Config)) {
		if !slices.Contains(keys, key) {
			c.fail(&t.Config, "%s does not support the config key %q%s", t.Driver, key, c.suggest(key, slices.Values(keys)))
		}
	}
	c.must(t.Config["command"] != nil, &t.Config, `%s needs the config key "command"`, t.Driver)
}
