package network

import (
	"errors"
	"fmt"
	"iter"
	"os/exec"
	"slices"
	"strings"
)

// A packet has to pass every table, so the bridge's own cannot undo a drop by Docker or ufw. Those write
// theirs with iptables, which may not use nftables at all, and cannot read a rule that it did not write.

// An exception is a rule of iptables that lets the bridge's traffic pass.
type exception struct {
	program string
	rule    []string // the chain, and then the match
}

// exceptions yields none on a machine that has no iptables.
func (f firewall) exceptions() iter.Seq[exception] {
	return func(yield func(exception) bool) {
		for _, subnet := range f.subnets {
			program, rules := "ip6tables", [][]string{{"FORWARD", "-i", f.bridge}, {"FORWARD", "-o", f.bridge}}
			if subnet.Addr().Is4() {
				program, rules = "iptables", append(rules, []string{"INPUT", "-d", gatewayOf(subnet).String(), "-m", "conntrack", "--ctstate", "DNAT"})
			}
			path, err := exec.LookPath(program)
			for _, rule := range rules {
				if err == nil && !yield(exception{path, rule}) {
					return
				}
			}
		}
	}
}

func (e exception) run(verb string) error {
	const secondsForLock = "10"
	args := slices.Concat([]string{"-w", secondsForLock, verb}, e.rule, []string{"-j", "ACCEPT"})
	if output, err := exec.Command(e.program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", e.program, err, strings.TrimSpace(string(output)))
	}
	return nil
}

func (f firewall) admit() (err error) {
	for e := range f.exceptions() {
		if e.run("--check") != nil {
			err = errors.Join(err, e.run("--insert"))
		}
	}
	return err
}

func (f firewall) dismiss() (err error) {
	for e := range f.exceptions() {
		if e.run("--check") == nil {
			err = errors.Join(err, e.run("--delete"))
		}
	}
	return err
}
