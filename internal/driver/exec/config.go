package exec

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
)

// Settings are the operator's. The zero value has Nomad's defaults.
type Settings struct {
	PIDMode, IPCMode string
	AllowCaps        []string          // nil for the usual ones
	PidsLimit        int64             // the most for a task, and its default; 0 is none
	ChrootEnv        map[string]string // from the host's path to the task's
	CgroupParent     string
}

// usualViews are the parts of the host that a task sees, unless ChrootEnv names others.
const usualViews = "/bin /etc /lib /lib32 /lib64 /run/resolvconf /run/systemd/resolve /sbin /usr"

// Validate refuses settings that no node could start with.
func (s Settings) Validate() error {
	_, err := s.withDefaults()
	return err
}

func (s Settings) withDefaults() (Settings, error) {
	s.CgroupParent = path.Join("/", cmp.Or(s.CgroupParent, "muster.slice"))
	if len(s.ChrootEnv) == 0 {
		s.ChrootEnv = map[string]string{}
		for name := range strings.FieldsSeq(usualViews) {
			s.ChrootEnv[name] = name
		}
	}
	for source, target := range s.ChrootEnv {
		if !path.IsAbs(source) || path.Join("/", target) == "/" {
			return s, fmt.Errorf("client.chroot_env has to map an absolute path to one below /, and %q = %q does not", source, target)
		}
	}
	return s, cmp.Or(checkMode("default_pid_mode", s.PIDMode), checkMode("default_ipc_mode", s.IPCMode))
}

// config is a task's config block.
type config struct {
	Command   string   `config:"command"`
	Args      []string `config:"args"`
	WorkDir   string   `config:"work_dir"`
	PIDMode   string   `config:"pid_mode"`
	IPCMode   string   `config:"ipc_mode"`
	CapAdd    []string `config:"cap_add"`
	CapDrop   []string `config:"cap_drop"`
	PidsLimit int64    `config:"pids_limit"`
}

func (c config) validate(s Settings) error {
	switch {
	case c.Command == "":
		return errors.New(`exec needs the config key "command"`)
	case c.WorkDir != "" && !path.IsAbs(c.WorkDir):
		return fmt.Errorf("work_dir must be an absolute path, and %q is not", c.WorkDir)
	case c.PidsLimit < 0:
		return fmt.Errorf("pids_limit cannot be negative, as %d is", c.PidsLimit)
	case s.PidsLimit > 0 && c.PidsLimit > s.PidsLimit:
		return fmt.Errorf("pids_limit is %d, and this node allows at most %d", c.PidsLimit, s.PidsLimit)
	}
	return cmp.Or(checkMode("pid_mode", c.PIDMode), checkMode("ipc_mode", c.IPCMode))
}

func checkMode(setting, mode string) error {
	if mode != "" && mode != "private" && mode != "host" {
		return fmt.Errorf(`exec's %s must be "private" or "host", not %q`, setting, mode)
	}
	return nil
}
