package model

//go:generate go tool msgp -io=false -tests=false

// BackupStatus is how the scheduled snapshots stand.
type BackupStatus struct {
	Last Backup // the last that was stored and read back; zero before the first
	// Error is why a try since then failed, if one has.
	Error     string
	ErrorTime Instant
	Stamp
}

// A Backup is one scheduled snapshot.
type Backup struct {
	Time        Instant
	Index       uint64
	Server      string
	Destination string
	Name        string
	Size        int64
}
