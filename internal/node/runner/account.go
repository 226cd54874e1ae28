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
	name, denied := spec.User, h.UserDenylist
	if confiner, ok := h.Drivers[spec.Driver].(driver.Confiner); ok {
		if name = cmp.Or(name, confiner.DefaultUser()); denied == nil {
			denied = []string{"0"}
		}
	}
	if name == "" {
		return account{}, nil
	} else if h.runsImages(spec) {
		return account{owner: imageOwner(name)}, nil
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
		return a, nil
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
	return a, nil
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
