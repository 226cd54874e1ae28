package runner

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
)

// An account is who a task runs as. The zero value is the agent's own.
type account struct {
	credential *syscall.Credential
	owner      *syscall.Credential // of the files that the task is given
	env        map[string]string
}

// lookUpAccount finds a task's user by name or number.
func (h *Host) lookUpAccount(spec *model.Task) (account, error) {
	name, denied := spec.User, h.deniedUsers(spec)
	if confiner, ok := h.Drivers[spec.Driver].(driver.Confiner); ok {
		name = cmp.Or(name, confiner.DefaultUser())
	}
	if h.runsImages(spec) {
		if inImage, _, _ := strings.Cut(name, ":"); slices.Contains(denied, inImage) {
			return account{}, fmt.Errorf("this node does not let tasks run as the user %q", inImage)
		}
		return account{owner: imageOwner(name)}, nil
	}
	if name == "" {
		return account{}, h.checkIDs(spec, ownCredential())
	}
	found, err := user.Lookup(name)
	if err != nil {
		if found, err = user.LookupId(name); err != nil {
			return account{}, fmt.Errorf("this node has no user %q", name)
		}
	}
	if slices.Contains(denied, found.Username) || slices.Contains(denied, found.Uid) {
		return account{}, fmt.Errorf("this node does not let tasks run as the user %q", found.Username)
	}
	a := account{env: map[string]string{"USER": found.Username, "LOGNAME": found.Username, "HOME": found.HomeDir}}
	if found.Uid == strconv.Itoa(os.Geteuid()) {
		return a, h.checkIDs(spec, ownCredential())
	}
	if os.Geteuid() != 0 {
		return account{}, fmt.Errorf("the agent has to run as root to start a task as the user %q", name)
	}
	groups, _ := found.GroupIds() // without them the task can only do less
	var ids []uint32
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return account{}, fmt.Errorf("the user %q has the invalid ID %q", name, text)
		}
		ids = append(ids, uint32(id))
	}
	a.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	a.owner = a.credential
	return a, h.checkIDs(spec, a.credential)
}

// deniedUsers lists, by name or number, those that a task may not ask for.
func (h *Host) deniedUsers(spec *model.Task) []string {
	_, confines := h.Drivers[spec.Driver].(driver.Confiner)
	named := slices.Contains(h.Denials.CheckedDrivers, spec.Driver)
	switch {
	case !named && (h.Denials.CheckedDrivers != nil || h.runsImages(spec)):
		return nil
	case h.Denials.UserDenylist == nil && (named || confines):
		return []string{"root", "0"}
	}
	return h.Denials.UserDenylist
}

// checkIDs applies the driver's denied_host_uids and denied_host_gids.
func (h *Host) checkIDs(spec *model.Task, as *syscall.Credential) error {
	denied := h.Denials.IDs(spec.Driver)
	if denied.UIDs.Contains(as.Uid) {
		return fmt.Errorf("this node does not let %s tasks run as the user ID %d", spec.Driver, as.Uid)
	}
	for _, gid := range append([]uint32{as.Gid}, as.Groups...) {
		if denied.GIDs.Contains(gid) {
			return fmt.Errorf("this node does not let %s tasks run with the group ID %d", spec.Driver, gid)
		}
	}
	return nil
}

func ownCredential() *syscall.Credential {
	own := &syscall.Credential{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}
	groups, _ := os.Getgroups() // it fails only on Windows
	for _, gid := range groups {
		own.Groups = append(own.Groups, uint32(gid))
	}
	return own
}

// imageOwner reads UID[:GID]. It is nil for a name, which only the image can resolve, and if the agent cannot give files away.
func imageOwner(name string) *syscall.Credential {
	user, group, _ := strings.Cut(name, ":")
	uid, err := strconv.ParseUint(user, 10, 31)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	gid, _ := strconv.ParseUint(group, 10, 31) // 0 unless it is a number
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
