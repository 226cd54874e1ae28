// Package tmpfs puts folders in memory, which it can only on Linux.
package tmpfs

import "os"

// Mount is not permitted here.
func Mount(*os.File, int) error { return os.ErrPermission }

// Unmount has nothing to do.
func Unmount(string) {}

// UnmountAll has nothing to do.
func UnmountAll(string) {}
