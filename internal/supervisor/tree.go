package supervisor

import (
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/cgroup"
)

// A process is a PID and its start time, which together are never reused within a boot.
type process struct {
	PID  int
	Born uint64
}

func (p process) alive() bool {
	born, alive := inspect(p.PID)
	return p.PID > 0 && alive && born == p.Born
}

// await returns when a process that is not our child has ended.
func (p process) await() Exit {
	if status, known := awaitEnd(p); known {
		return exitOf(status)
	}
	poll(func() bool { return !p.alive() })
	return Exit{Time: time.Now(), Unknown: true}
}

// poll waits for what the kernel gives no notice of, eagerly at first.
func poll(done func() bool) {
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}

// A tree is all the processes of a run: its process group, those that carry its
// tag or are in its control group, and their descendants. See bequeath for what a tag is.
type tree struct {
	census *census
	tag    uint64
	cgroup cgroup.Group     // in place of the tag, if there is one
	group  int              // 0 once it is empty, since the number may then be reused
	seen   map[process]bool // and whether it was alive
}

// tagBit puts tags far above any limit that someone would set.
const tagBit = 1 << 62

func newTag() uint64 { return tagBit | rand.Uint64N(tagBit) }

// follow adds the run's first process, which leads a group.
func (t *tree) follow(leader process) { t.group, t.seen = leader.PID, map[process]bool{leader: true} }

// look lists the living members. It is unsure if it met one for the first time,
// as that may have forked and died while we looked.
func (t *tree) look() (living []int, sure bool) {
	if t.group != 0 && syscall.Kill(-t.group, 0) != nil {
		t.group = 0
	}
	var queue []int
	if t.cgroup != "" {
		queue = t.cgroup.Members()
	} else {
		queue = slices.Concat(t.census.tagged(t.tag), untagged(t.group))
	}
	for p := range t.seen {
		if p.alive() {
			queue = append(queue, p.PID)
		}
	}
	before, visited := t.seen, map[int]bool{}
	t.seen, sure = map[process]bool{}, true
	for i := 0; i < len(queue); i++ {
		pid := queue[i]
		if visited[pid] {
			continue
		}
		visited[pid] = true
		born, alive := inspect(pid)
		t.seen[process{pid, born}] = alive
		if _, known := before[process{pid, born}]; !known {
			sure = false
		}
		if alive && syscall.Kill(pid, 0) == nil {
			living, queue = append(living, pid), append(queue, childrenOf(pid)...)
		}
	}
	return living, sure
}

func (t *tree) empty() bool {
	living, sure := t.look()
	return len(living) == 0 && sure
}

// signal sends a signal once to each member, and reports whether there was none.
func (t *tree) signal(signal syscall.Signal) (empty bool) {
	living, sure := t.look()
	if t.group != 0 {
		_ = syscall.Kill(-t.group, signal)
	}
	for _, pid := range living {
		if group, err := syscall.Getpgid(pid); err == nil && group != t.group {
			_ = syscall.Kill(pid, signal)
		}
	}
	return len(living) == 0 && sure
}

// kill ends every member. One that is stuck in the kernel is not waited for long.
func (t *tree) kill() {
	deadline := time.Now().Add(5 * time.Second)
	poll(func() bool { return t.signal(syscall.SIGKILL) || time.Now().After(deadline) })
}

// oldest returns the first of the living members, if any.
func (t *tree) oldest() (oldest process) {
	t.look()
	for p, alive := range t.seen {
		if alive && (oldest.PID == 0 || p.Born < oldest.Born || p.Born == oldest.Born && p.PID < oldest.PID) {
			oldest = p
		}
	}
	return oldest
}

// A census finds processes by tag. Those who ask at the same time share one pass over the machine.
type census struct {
	mu    sync.Mutex
	began time.Time
	byTag map[uint64][]int
}

func (c *census) tagged(tag uint64) []int {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.began.After(asked) {
		c.began, c.byTag = time.Now(), scanTags()
	}
	return c.byTag[tag]
}
