package fingerprint

import "golang.org/x/sys/unix"

const loopback = "lo0"

func readPlatform() (p platform) {
	hz, _ := unix.SysctlUint64("hw.cpufrequency")
	memory, _ := unix.SysctlUint64("hw.memsize")
	p.cpuMHz, p.memoryBytes = int64(hz/1e6), int64(memory)
	p.cpuModel, _ = unix.Sysctl("machdep.cpu.brand_string")
	p.osVersion, _ = unix.Sysctl("kern.osproductversion")
	return p
}

func deviceOf(path string) string {
	var volume unix.Statfs_t
	_ = unix.Statfs(path, &volume)
	return unix.ByteSliceToString(volume.Mntfromname[:])
}

// CoreTimes returns none, as macOS tells them only to C programs.
func CoreTimes() []CoreTime { return nil }
