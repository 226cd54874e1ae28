package docker

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/driver"
)

// confine refuses the powers that the plugin's settings do not grant.
func (p plan) confine() error {
	c, plugin := p.config, &p.Plugin
	if c.Privileged && !plugin.AllowPrivileged {
		return p.forbidden("privileged containers", "allow_privileged")
	}
	if c.Runtime != "" && !slices.Contains(plugin.AllowRuntimes, c.Runtime) && !slices.Contains(plugin.AllowRuntimes, "*") {
		return p.forbidden(fmt.Sprintf("the runtime %q", c.Runtime), "allow_runtimes")
	}
	for _, mode := range []struct {
		key, value string
		allowed    []string
	}{
		{"pid_mode", c.PIDMode, plugin.AllowedModes.PID}, {"ipc_mode", c.IPCMode, plugin.AllowedModes.IPC},
		{"uts_mode", c.UTSMode, plugin.AllowedModes.UTS}, {"userns_mode", c.UsernsMode, plugin.AllowedModes.Userns},
	} {
		own := slices.Contains([]string{"", "none", "private", "shareable"}, mode.value)
		if !own && !plugin.AllowPrivileged && !matchesAny(mode.allowed, mode.value) {
			return p.forbidden(fmt.Sprintf("%s = %q", mode.key, mode.value), "allow_privileged or allowed_modes")
		}
	}
	if i := slices.IndexFunc(p.host.SecurityOpt, unmasks); i >= 0 && !plugin.AllowPrivileged {
		return p.forbidden(fmt.Sprintf("the security_opt %q", p.host.SecurityOpt[i]), "allow_privileged")
	}
	if err := p.admitDevices(); err != nil {
		return err
	}
	if err := p.readSeccomp(); err != nil {
		return err
	}
	return p.grantCapabilities()
}

// unmasks reports whether an option lets a container write to /proc/sys, and so have the kernel run a program for it.
func unmasks(option string) bool {
	return strings.HasPrefix(option, "unmask") || strings.HasPrefix(option, "systempaths")
}

func (p plan) forbidden(what, setting string) error {
	return fmt.Errorf("this node does not allow %s; see %s in its %s plugin", what, setting, p.Name)
}

// grantCapabilities names each that the container has, so that an engine's other defaults add none.
func (p plan) grantCapabilities() error {
	usual, allowed := strings.Fields(driver.UsualCapabilities), capabilities(p.Plugin.AllowCaps)
	if p.Plugin.AllowCaps == nil {
		allowed = usual
	}
	forbidden := func(name string) bool { return !slices.Contains(allowed, name) && !slices.Contains(allowed, "all") }
	added, dropped := capabilities(p.config.CapAdd), capabilities(p.config.CapDrop)
	if i := slices.IndexFunc(added, forbidden); i >= 0 {
		return p.forbidden(fmt.Sprintf("the capability %q", added[i]), "allow_caps")
	}
	if slices.Contains(added, "all") {
		p.host.CapAdd = []string{"ALL"}
		return nil
	}
	kept := slices.DeleteFunc(slices.Clone(usual), func(name string) bool {
		return forbidden(name) || slices.Contains(dropped, name) || slices.Contains(dropped, "all")
	})
	p.host.CapDrop, p.host.CapAdd = []string{"ALL"}, nil
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(kept, added...)))) {
		p.host.CapAdd = append(p.host.CapAdd, strings.ToUpper(name))
	}
	return nil
}

func capabilities(names []string) (plain []string) {
	for _, name := range names {
		plain = append(plain, strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "cap_"))
	}
	return plain
}

// readSeccomp puts a profile in place of its path, since Docker's engine reads no file. Podman's takes only a path.
func (p plan) readSeccomp() error {
	for i, option := range p.host.SecurityOpt {
		name, ok := strings.CutPrefix(strings.Replace(option, "seccomp:", "seccomp=", 1), "seccomp=")
		if !ok || name == "unconfined" || name == "builtin" || strings.HasPrefix(name, "{") || p.isPodman() {
			continue
		}
		var err error
		if !filepath.IsAbs(name) {
			if name, _, err = p.resolve(name); err != nil {
				return err
			}
		}
		var profile []byte
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() < 4<<20 {
			profile, _ = os.ReadFile(name)
		}
		if !json.Valid(profile) {
			return fmt.Errorf("the seccomp profile %s is not a file of JSON", name)
		}
		p.host.SecurityOpt[i] = "seccomp=" + string(profile)
	}
	return nil
}
