package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// BootID changes whenever every process has died: at a reboot, or a container's restart.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	initBorn, _ := inspect(1)
	return fmt.Sprintf("%s/%d", bytes.TrimSpace(id), initBorn)
}

// executable names this very program, even if its file was replaced or deleted.
func executable() (string, error) { return "/proc/self/exe", nil }

// shortPath names a file of an open folder within the 107 bytes that a socket's address may have.
func shortPath(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

func prepareProcess() {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // or ps would call it "exe"
	// Orphans come to us, since a container's first process may never reap them.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// bequeath takes on what the next child is to inherit, until restore is called.
//
// The tag is kept as the soft limit on file locks, which Linux has not enforced
// since 2.4. Like a cgroup it passes through fork, exec, setsid and an emptied
// environment, but it needs no privilege and leaves nothing to clean up.
func bequeath(tag uint64, oomScoreAdj int) (restore func(), err error) {
	const scoreFile = "/proc/self/oom_score_adj"
	var score []byte
	if oomScoreAdj != 0 {
		if score, err = os.ReadFile(scoreFile); err == nil {
			err = os.WriteFile(scoreFile, []byte(strconv.Itoa(oomScoreAdj)), 0)
		}
		if err != nil {
			return nil, err
		}
	}
	var own unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &own)
	// Under a hard limit this fails, and the tree is only the group and its descendants.
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: tag, Max: own.Max})
	return func() {
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own)
		if score != nil {
			_ = os.WriteFile(scoreFile, score, 0)
		}
	}, nil
}

// pin confines this goroutine's thread to some cores, if any are given, so that its next child is born there.
func pin(cores []uint16) (unpin func(), err error) {
	if len(cores) == 0 {
		return func() {}, nil
	}
	var own, wanted unix.CPUSet
	for _, core := range cores {
		wanted.Set(int(core))
	}
	runtime.LockOSThread()
	if err = unix.SchedGetaffinity(0, &own); err == nil {
		err = unix.SchedSetaffinity(0, &wanted)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, fmt.Errorf("cannot pin it to the cores %v: %w", cores, err)
	}
	return func() {
		_ = unix.SchedSetaffinity(0, &own) // which the thread had a moment ago
		runtime.UnlockOSThread()
	}, nil
}

// scanTags lists the machine's tagged processes.
func scanTags() map[uint64][]int {
	byTag, visited := map[uint64][]int{}, map[int]bool{os.Getpid(): true}
	root := os.Geteuid() == 0
	// One that ends before we reach it may have left a child that we did not list.
	for again, passes := true, 0; again && passes < 4; passes++ {
		again = false
		for _, pid := range numbers(namesIn("/proc")) {
			if visited[pid] {
				continue
			}
			visited[pid] = true
			var limit unix.Rlimit
			err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
			if err == unix.EPERM && root { // in a container root may kill what it may not ask about
				limit.Cur = readTag(pid)
			}
			if again = again || err == unix.ESRCH; limit.Cur/tagBit == 1 {
				byTag[limit.Cur] = append(byTag[limit.Cur], pid)
			}
		}
	}
	return byTag
}

// untagged lists the members of a process group that scanTags cannot find. Here the tags find them.
func untagged(int) []int { return nil }

func readTag(pid int) (tag uint64) {
	limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	_, rest, _ := bytes.Cut(limits, []byte("Max file locks"))
	_, _ = fmt.Sscan(string(rest), &tag)
	return tag
}

// inspect returns a process's start time, or 0 if there is none, and whether it is more than a zombie.
func inspect(pid int) (born uint64, alive bool) {
	const state, threads, startTime = 0, 17, 19 // among the fields after the name
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTime {
		return 0, false
	}
	born, _ = strconv.ParseUint(fields[startTime], 10, 64)
	return born, fields[state] != "X" && (fields[state] != "Z" || fields[threads] != "1")
}

func childrenOf(pid int) (children []int) {
	threads := fmt.Sprintf("/proc/%d/task", pid)
	for _, thread := range namesIn(threads) {
		list, _ := os.ReadFile(filepath.Join(threads, thread, "children"))
		children = append(children, numbers(strings.Fields(string(list)))...)
	}
	return children
}

// awaitEnd waits on a pidfd, if the kernel has them. From Linux 6.15 on, that also tells the status.
func awaitEnd(p process) (status syscall.WaitStatus, known bool) {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		return 0, false
	}
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	if born, _ := inspect(p.PID); born != p.Born { // the number is another's
		return 0, false
	}
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return !p.alive() })
	}
	deadline := time.Now().Add(2 * time.Second) // for its new parent to reap it
	poll(func() bool {
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		err := unix.IoctlPidfdInfo(fd, &info)
		status, known = syscall.WaitStatus(info.Exit_code), err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
		return known || err != nil || time.Now().After(deadline)
	})
	return status, known
}

func namesIn(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

func numbers(words []string) (list []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			list = append(list, n)
		}
	}
	return list
}
