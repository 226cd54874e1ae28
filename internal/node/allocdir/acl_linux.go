package allocdir

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// allow gives a folder a POSIX access control list by which the users, and no others, may enter it.
func allow(dir string, users []uint32) error {
	const version, owner, user, group, mask, other = 2, 0x01, 0x02, 0x04, 0x10, 0x20
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	entries := []entry{{owner, 0o7, 0}}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(users))) {
		entries = append(entries, entry{user, 0o5, id})
	}
	entries = append(entries, entry{group, 0, 0}, entry{mask, 0o5, 0}, entry{other, 0, 0})
	list, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, entries)
	if err != nil {
		return err
	}
	return unix.Lsetxattr(dir, "system.posix_acl_access", list, 0)
}
