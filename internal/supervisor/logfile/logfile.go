// Package logfile keeps one stream of a task's output in numbered files, such
// as alloc/logs/web.stdout.0, of which the highest is the newest.
package logfile

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Series is the path of a stream's files within a root, without their numbers.
type Series string

// File is the path of one of the files.
func (s Series) File(number int) string { return string(s) + "." + strconv.Itoa(number) }

// Numbers lists the files that exist, oldest first.
func (s Series) Numbers(root *os.Root) ([]int, error) {
	folder, base := path.Split(string(s))
	dir, err := root.OpenFile(path.Clean(folder), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var numbers []int
	for _, name := range names {
		suffix, ours := strings.CutPrefix(name, base+".")
		if n, err := strconv.Atoi(suffix); ours && err == nil && n >= 0 && suffix == strconv.Itoa(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Open opens one of the files. A task may have put a FIFO in its place, which must not block us.
func (s Series) Open(root *os.Root, number, flag int) (*os.File, error) {
	file, err := root.OpenFile(s.File(number), flag|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, fmt.Errorf("%s is not a regular file", s.File(number))
	}
	return file, nil
}
