//go:build linux

package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"syscall"

	"github.com/vishvananda/netlink"
)

// isolate runs the program again as the first process of new namespaces, and returns only there.
// So no agent can reach the network, and all processes in sight are its own to measure and to end.
func isolate() {
	const marker = "MUSTER_BENCH_ISOLATED"
	if os.Getenv(marker) != "" && os.Getpid() == 1 {
		ok(syscall.Mount("proc", "/proc", "proc", 0, ""))
		ok(netlink.LinkSetUp(must(netlink.LinkByName("lo"))))
		return
	}
	again := exec.Command(must(os.Executable()), os.Args[1:]...)
	again.Stdout, again.Stderr, again.Env = os.Stdout, os.Stderr, append(os.Environ(), marker+"=1", "CHECKPOINT_DISABLE=1")
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := again.Run(); errors.Is(err, os.ErrPermission) {
		log.Fatal("the benchmark needs root, for namespaces of its own")
	} else if again.ProcessState == nil {
		log.Fatal(err)
	}
	os.Exit(again.ProcessState.ExitCode())
}
