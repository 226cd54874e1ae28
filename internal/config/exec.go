package config

// Exec configures the exec driver.
type Exec struct {
	PIDMode      string            `setting:"plugin.exec.config.default_pid_mode"`
	IPCMode      string            `setting:"plugin.exec.config.default_ipc_mode"`
	AllowCaps    []string          `setting:"plugin.exec.config.allow_caps,commas"` // nil for the usual ones
	PidsLimit    int64             `setting:"plugin.exec.config.pids_limit"`
	ChrootEnv    map[string]string `setting:"client.chroot_env"`
	CgroupParent string            `setting:"client.cgroup_parent"`
}
