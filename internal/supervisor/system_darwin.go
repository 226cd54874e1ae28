package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// BootID changes at each reboot.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func executable() (string, error) { return os.Executable() }

func shortPath(dir *os.File, name string) string { return filepath.Join(dir.Name(), name) }

func prepareProcess() {}

// There are no tags here, so a tree is its process group.
func bequeath(_ uint64, oomScoreAdj int) (restore func(), err error) {
	if oomScoreAdj != 0 {
		return nil, errors.New("oom_score_adj needs Linux")
	}
	return func() {}, nil
}

func pin(cores []uint16) (unpin func(), err error) {
	if len(cores) > 0 {
		return nil, errors.New("reserved cores need Linux")
	}
	return func() {}, nil
}

func scanTags() map[uint64][]int { return nil }

// untagged lists the members of a process group, so that those who outlive their leader get their time to stop.
func untagged(group int) (pids []int) {
	if group == 0 {
		return nil
	}
	members, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	for _, member := range members {
		pids = append(pids, int(member.Proc.P_pid))
	}
	return pids
}

func childrenOf(int) []int { return nil }

func awaitEnd(process) (syscall.WaitStatus, bool) { return 0, false }

func inspect(pid int) (born uint64, alive bool) {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, false
	}
	return uint64(info.Proc.P_starttime.Nano()), info.Proc.P_stat != zombie
}
