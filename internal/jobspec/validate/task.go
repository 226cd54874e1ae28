package validate

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

func (c *checker) task(g *model.TaskGroup, t *model.Task) {
	// The name is that of the task's folder, which lies beside the shared "alloc".
	c.must(t.Name != "", t, "Missing task name")
	c.must(!strings.ContainsAny(t.Name, `/\`), t, "Task name cannot include slashes")
	c.must(!strings.Contains(t.Name, "\x00"), t, "Task name cannot include null characters")
	c.must(t.Name != "alloc" && t.Name != "." && t.Name != "..", t, "Task cannot be named %q", t.Name)
	c.must(len(t.Name) <= maxTaskName, t, "Task name may have at most %d bytes", maxTaskName)

	c.must(t.Driver != "", t, "Missing task driver")
	c.config(t)
	c.must(t.KillTimeout >= 0, &t.KillTimeout, "KillTimeout must be a positive value")
	c.must(t.ShutdownDelay >= 0, &t.ShutdownDelay, "ShutdownDelay must be a positive value")
	if u := g.Update; u != nil && u.ProgressDeadline > 0 && t.KillTimeout > u.ProgressDeadline {
		c.fail(&t.KillTimeout, "KillTimeout (%v) longer than the group's ProgressDeadline (%v)", t.KillTimeout, u.ProgressDeadline)
	}
	c.signal(&t.KillSignal)
	c.resources(&t.Resources)
	c.logs(&t.LogConfig, g.EphemeralDisk.SizeMB)
	if t.RestartPolicy != g.RestartPolicy {
		c.restart(&t.RestartPolicy)
		c.advise(func() { c.restartPace(&t.RestartPolicy) })
	}
	c.placement(t.Constraints, t.Affinities, nil)
	for i, constraint := range t.Constraints {
		c.must(constraint.Operand != model.DistinctHosts && constraint.Operand != model.DistinctProperty, &t.Constraints[i],
			"Constraint has disallowed Operand at task level: %s; move it to the group", constraint.Operand)
	}
	if t.Lifecycle != nil {
		c.oneOf(&t.Lifecycle.Hook, "Lifecycle has invalid hook:", "prestart", "poststart", "poststop")
	}
	for _, policy := range t.ScalingPolicies {
		c.oneOf(&policy.Type, "Invalid task scaling type", "vertical_cpu", "vertical_mem")
		c.scaling(policy)
	}
	var actions set[string]
	for _, action := range t.Actions {
		c.must(isName(action.Name, "-_"), action, "Action has invalid name %q: use letters, digits, - and _", action.Name)
		c.must(actions.add(action.Name), action, "Action %s defined multiple times", action.Name)
		c.must(action.Command != "", action, "Action %s: command cannot be empty", action.Name)
	}
	c.files(g, t)
	c.credentials(t)
}

// signal checks a name against Linux's, whatever system the job is checked on.
func (c *checker) signal(name *string) {
	const signals = "SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGKILL SIGPIPE SIGPROF SIGPWR " +
		"SIGQUIT SIGSEGV SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1 SIGUSR2 SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ"
	if *name != "" && !slices.Contains(strings.Fields(signals), strings.ToUpper(*name)) {
		c.fail(name, "Invalid signal %q%s", *name, c.suggest("SIG"+strings.TrimPrefix(*name, "SIG"), strings.FieldsSeq(signals)))
	}
}

func (c *checker) resources(r *model.Resources) {
	c.amount(&r.Cores, "Cores", 0)
	if r.Cores <= 0 {
		c.amount(&r.CPU, "CPU", 1)
	} else {
		c.must(r.CPU == 0, r, "Task can only ask for 'cpu' or 'cores' resource, not both")
	}
	c.amount(&r.MemoryMB, "MemoryMB", 10)
	c.amount(&r.SecretsMB, "SecretsMB", 0)
	c.amount(&r.MemoryMaxMB, "MemoryMaxMB", -1) // -1 is no limit
	if r.MemoryMaxMB > 0 {
		c.must(r.MemoryMaxMB >= r.MemoryMB, &r.MemoryMaxMB, "MemoryMaxMB value (%d) should be larger than MemoryMB value (%d)", r.MemoryMaxMB, r.MemoryMB)
	}
	if r.SecretsMB > 0 {
		c.must(r.SecretsMB <= r.MemoryMB, &r.SecretsMB, "SecretsMB value (%d) cannot be larger than MemoryMB value (%d)", r.SecretsMB, r.MemoryMB)
	}
	if r.NUMA != nil {
		c.oneOf(&r.NUMA.Affinity, "Invalid numa affinity", "none", "prefer", "require")
	}
}

func (c *checker) logs(l *model.LogConfig, diskMB int) {
	c.must(l.MaxFiles >= 1, &l.MaxFiles, "minimum number of files is 1; got %d", l.MaxFiles)
	c.must(l.MaxFileSizeMB >= 1, &l.MaxFileSizeMB, "minimum file size is 1MB; got %d", l.MaxFileSizeMB)
	if total := float64(l.MaxFiles) * float64(l.MaxFileSizeMB); total >= float64(diskMB) {
		c.fail(l, "log storage (%.0f MB) must be less than requested disk capacity (%d MB); raise ephemeral_disk's size or lower logs", total, diskMB)
	}
}

func (c *checker) credentials(t *model.Task) {
	if v := t.Vault; v != nil {
		c.oneOf(&v.ChangeMode, "Unknown vault change mode", "noop", "restart", "signal")
		if v.ChangeMode == "signal" {
			c.must(v.ChangeSignal != "", v, `Signal must be specified when using change mode "signal"`)
			c.advise(func() { c.signal(&v.ChangeSignal) })
		}
	}
	var secrets, identities set[string]
	for _, secret := range t.Secrets {
		c.must(isName(secret.Name, "_"), secret, "secret has invalid name %q: use letters, digits and _", secret.Name)
		c.must(secrets.add(secret.Name), secret, "Duplicate secret %q found", secret.Name)
		c.must(secret.Provider != "" && secret.Path != "", secret, "secret %q needs a provider and a path", secret.Name)
	}
	identities.add(t.Identity.Name)
	c.identity(t.Identity)
	c.must(t.Identity.TTL == 0, &t.Identity.TTL, "ttl for default identity not yet supported; give the identity a name")
	for _, identity := range t.Identities {
		if !identities.add(identity.Name) {
			c.warn(identity, "Duplicate identity %q found", identity.Name)
		}
		c.identity(identity)
	}
}

func (c *checker) identity(id *api.WorkloadIdentity) {
	c.must(isName(id.Name, "-_"), id, "Identity has invalid name %q: use 1 to 128 letters, digits, - and _", id.Name)
	c.must(!slices.Contains(id.Audience, ""), &id.Audience, "an empty string is an invalid audience")
	c.oneOf(&id.ChangeMode, "Invalid identity change_mode", "", "noop", "restart", "signal")
	c.must((id.ChangeMode == "signal") == (id.ChangeSignal != ""), id, `change_signal and change_mode = "signal" go together`)
	c.advise(func() { c.signal(&id.ChangeSignal) })
	c.atLeast(&id.TTL, "ttl", 0)
	if len(id.Audience) == 0 {
		c.warn(id, "Identity %q has no aud, so most verifiers refuse it and the rest cannot tell whom it was meant for", id.Name)
	}
	if id.Env && !id.File && id.TTL > 0 && id.ChangeMode != "restart" {
		c.warn(id, `Identity %q expires in the task's environment: set change_mode = "restart", or use file`, id.Name)
	}
	c.must(id.Filepath == "" || id.File, id, "file parameter must be true in order to specify filepath")
	c.inside(&id.Filepath, "filepath", "task")
}

func (c *checker) volumeMount(g *model.TaskGroup, m *model.VolumeMount) {
	if g.Volumes[m.Volume] == nil {
		c.fail(m, "Volume Mount references undefined volume %q%s", m.Volume, c.suggest(m.Volume, maps.Keys(g.Volumes)))
	}
	c.must(m.Destination != "", m, "Volume Mount has an empty destination")
	c.oneOf(&m.PropagationMode, "Volume Mount has an invalid propagation mode", "", "private", "host-to-task", "bidirectional")
	c.oneOf(&m.SELinuxLabel, "Volume Mount has an invalid SELinux label", "", "z", "Z")
}
