// Package pause makes a file system whose one program sleeps for ever, in a page of memory, so that no image has to be fetched for that.
package pause

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
)

// Path is where the program is.
const Path = "/pause"

// Archive returns the file system as a tar, if there is a program for the architecture.
func Archive(architecture string) (_ io.Reader, ok bool) {
	var program []byte
	switch architecture {
	case "x86_64", "amd64":
		program = executable(elf.EM_X86_64, []byte{
			0xb8, 34, 0, 0, 0, // mov  $SYS_pause, %eax
			0x0f, 0x05, //        syscall
			0xeb, 0xf7, //        jmp  to the start
		})
	case "aarch64", "arm64": // which has no pause
		program = executable(elf.EM_AARCH64, []uint32{
			0xd2800000, 0xd2800001, 0xd2800002, 0xd2800003, // mov  x0 to x3, #0
			0xd2800928, // mov  x8, #SYS_ppoll
			0xd4000001, // svc  #0
			0x17fffffa, // b    to the start
		})
	default:
		return nil, false
	}
	var buffer bytes.Buffer // to which no write fails
	archive := tar.NewWriter(&buffer)
	_ = archive.WriteHeader(&tar.Header{Name: Path[1:], Mode: 0o555, Size: int64(len(program))})
	_, _ = archive.Write(program)
	_ = archive.Close()
	return &buffer, true
}

// executable is an ELF file of one segment, which is the whole file.
func executable[Instruction byte | uint32](machine elf.Machine, code []Instruction) []byte {
	const base, headerSize, segmentSize = 0x400000, 64, 56
	size := uint64(headerSize + segmentSize + binary.Size(code)) //nolint:gosec // it is not negative
	file, _ := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
			Entry: base + headerSize + segmentSize, Ehsize: headerSize, Phoff: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: size, Memsz: size, Align: 0x10000},
	})
	file, _ = binary.Append(file, binary.LittleEndian, code)
	return file
}
