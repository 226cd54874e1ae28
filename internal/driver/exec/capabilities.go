package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/sandbox"
)

// capabilityNames are Linux's, in the order of their numbers.
const capabilityNames = `chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
	net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace
	sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write
	audit_control setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`

// capabilities reads the names in a setting, in any case and with or without CAP_, as a set of bits.
func capabilities(setting string, names []string) (set uint64, err error) {
	known := strings.Fields(capabilityNames)
	for _, written := range names {
		name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(written)), "cap_")
		if n := slices.Index(known, name); n >= 0 {
			set |= 1 << n
		} else if name == "all" {
			set |= 1<<len(known) - 1
		} else {
			return 0, fmt.Errorf("%q in %s is not a capability", written, setting)
		}
	}
	return set, nil
}

func usual() uint64 {
	set, _ := capabilities("", strings.Fields(driver.UsualCapabilities))
	return set
}

// privileges applies cap_drop and then cap_add to the usual capabilities. A user other than root holds only
// those that it asked for, and the one to bind low ports: with dac_override it could read any file in sight.
func (c config) privileges(allowed uint64) (p sandbox.Privileges, err error) {
	added, err := capabilities("cap_add", c.CapAdd)
	if err != nil {
		return p, err
	}
	dropped, err := capabilities("cap_drop", c.CapDrop)
	if err != nil {
		return p, err
	}
	if all, _ := capabilities("", []string{"all"}); added == all { // all but those dropped
		added &^= dropped
	}
	var refused []string
	for n, name := range strings.Fields(capabilityNames) {
		if (added&^allowed)&(1<<n) != 0 {
			refused = append(refused, name)
		}
	}
	if len(refused) > 0 {
		return p, fmt.Errorf("cap_add asks for %s, which this node's allow_caps does not allow", strings.Join(refused, ", "))
	}
	bind, _ := capabilities("", []string{"net_bind_service"})
	p.Bound = usual()&allowed&^dropped | added
	p.Held = p.Bound & (added | bind)
	return p, nil
}
