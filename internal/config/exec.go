package config

// Exec configures the exec driver.
type Exec struct {
	// "private" or "host", for tasks that do not say; by default private.
	PIDMode string `setting:"plugin.exec.config.default_pid_mode"`
	// The same, for IPC.
	IPCMode string `setting:"plugin.exec.config.default_ipc_mode"`
	// The capabilities that tasks may have, in place of the usual ones.
	AllowCaps []string `setting:"plugin.exec.config.allow_caps,commas"`
	// The most processes in a task, and the default; 0 is no limit. muster's own.
	PidsLimit int64 `setting:"plugin.exec.config.pids_limit"`
	// The host's paths that `exec` tasks see, and where, in place of the usual ones.
	ChrootEnv map[string]string `setting:"client.chroot_env"`
	// The cgroup that `exec` tasks are put under; by default muster.slice.
	CgroupParent string `setting:"client.cgroup_parent"`
}
