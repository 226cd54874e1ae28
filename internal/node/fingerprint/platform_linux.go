package fingerprint

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
)

const loopback = "lo"

func readPlatform() platform {
	cpu, release := settings("/proc/cpuinfo", ":"), settings("/etc/os-release", "=")
	p := platform{cpuModel: cpu["model name"], osName: release["ID"], osVersion: release["VERSION_ID"]}
	// Where the speed varies, cpuinfo has only that of the moment.
	kHz, _ := strconv.ParseInt(firstLine("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"), 10, 64)
	mhz, _ := strconv.ParseFloat(cpu["cpu MHz"], 64)
	p.cpuMHz = cmp.Or(kHz/1000, int64(mhz))
	if p.osName == "debian" { // its os-release lacks the point release
		p.osVersion = cmp.Or(firstLine("/etc/debian_version"), p.osVersion)
	}
	var memory unix.Sysinfo_t
	if unix.Sysinfo(&memory) == nil {
		p.memoryBytes = int64(memory.Totalram) * int64(memory.Unit)
	}
	var usable unix.CPUSet
	_ = unix.SchedGetaffinity(0, &usable) // without it no core can be reserved
	for core := range model.MaxCores {
		if usable.IsSet(core) {
			p.cores = append(p.cores, uint16(core))
		}
	}
	p.defaultInterface = defaultInterface()
	return p
}

// CoreTimes reads each core's counters. gopsutil's package for this would do so at every start of the binary.
func CoreTimes() (times []CoreTime) {
	for line := range lines("/proc/stat") {
		var name string
		var user, nice, system, idle, wait, irq, softIRQ, stolen float64
		_, err := fmt.Sscan(line, &name, &user, &nice, &system, &idle, &wait, &irq, &softIRQ, &stolen)
		if err == nil && strings.HasPrefix(name, "cpu") && name != "cpu" {
			times = append(times, CoreTime{name, user + nice, system + irq + softIRQ, idle + wait + stolen})
		}
	}
	return times
}

func defaultInterface() string {
	for line := range lines("/proc/net/route") {
		if f := strings.Fields(line); len(f) > 7 && f[1] == "00000000" && f[7] == "00000000" {
			return f[0]
		}
	}
	for line := range lines("/proc/net/ipv6_route") {
		if f := strings.Fields(line); len(f) > 9 && f[1] == "00" && f[9] != loopback {
			return f[9]
		}
	}
	return ""
}

// deviceOf names what is mounted where a path lies.
func deviceOf(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	device := uint64(stat.Dev) //nolint:unconvert // its type depends on the architecture
	number := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for line := range lines("/proc/self/mountinfo") {
		mount, source, _ := strings.Cut(line, " - ")
		if m, s := strings.Fields(mount), strings.Fields(source); len(m) > 2 && len(s) > 1 && m[2] == number {
			return s[1]
		}
	}
	return ""
}

// settings reads a file's first paragraph of keys and values.
func settings(path, separator string) map[string]string {
	found := map[string]string{}
	for line := range lines(path) {
		if key, value, ok := strings.Cut(line, separator); ok {
			found[strings.TrimSpace(key)] = strings.Trim(value, " \t\"'")
		} else if line == "" && len(found) > 0 {
			break
		}
	}
	return found
}

func firstLine(path string) string {
	for line := range lines(path) {
		return line
	}
	return ""
}

// lines yields nothing for a file that cannot be read.
func lines(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		for scanner := bufio.NewScanner(file); scanner.Scan() && yield(scanner.Text()); {
		}
	}
}
