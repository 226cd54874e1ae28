package migrate

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
)

const bufferSize = 256 << 10

// Pack writes alloc/data and the tasks' local folders as a tar archive. It follows
// no symlink, and leaves out sockets, pipes and devices.
func Pack(w io.Writer, dir allocdir.Dir, group *model.TaskGroup) error {
	root, err := dir.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	buffer := bufio.NewWriterSize(w, bufferSize)
	p := packer{root, tar.NewWriter(buffer), map[uint64]string{}}
	err = p.addFolder(allocdir.Shared, "data")
	for _, task := range group.Tasks {
		if err == nil {
			err = p.addFolder(task.Name, "local")
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(p.archive.Close(), buffer.Flush())
}

type packer struct {
	root    *os.Root
	archive *tar.Writer
	linked  map[uint64]string // by inode, the first name of each file that has several
}

// addFolder passes over one that a task has deleted or replaced, as by a link to its secrets.
func (p packer) addFolder(parent, name string) error {
	for _, folder := range []string{parent, parent + "/" + name} {
		if info, err := p.root.Lstat(folder); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			return nil
		}
	}
	return errors.Join(p.add(parent, false), p.add(parent+"/"+name, true))
}

func (p packer) add(name string, whole bool) error {
	info, err := p.root.Lstat(name)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Name: name, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = p.root.Readlink(name); err != nil {
			return err
		}
	case !info.Mode().IsRegular():
		return nil
	case p.linked[stat.Ino] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, p.linked[stat.Ino]
	default:
		if header.Typeflag, header.Size = tar.TypeReg, info.Size(); stat.Nlink > 1 {
			p.linked[stat.Ino] = name
		}
	}
	if err := p.archive.WriteHeader(header); err != nil || header.Size == 0 && (!info.IsDir() || !whole) {
		return err
	}
	file, err := p.root.Open(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		_, err = io.Copy(p.archive, file)
		return errors.Join(err, file.Close())
	}
	// Not fs.WalkDir, which refuses names that are not UTF-8.
	children, err := file.Readdirnames(0)
	err = errors.Join(err, file.Close())
	for _, child := range children {
		if err == nil {
			err = p.add(name+"/"+child, true)
		}
	}
	return err
}

// Unpack makes a folder of an archive, and returns the size of its files. Each entry has to be new
// and in a folder that the archive made, so none is written through a symlink.
func Unpack(r io.Reader, dir allocdir.Dir) (size int64, _ error) {
	if err := os.Mkdir(string(dir), 0o700); err != nil {
		return 0, err
	}
	root, err := dir.Open()
	if err != nil {
		return 0, err
	}
	defer root.Close()
	var folders []*tar.Header
	made := map[string]bool{".": true}
	stream := bufio.NewReaderSize(r, bufferSize)
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		if header.Name != path.Clean(header.Name) || !made[path.Dir(header.Name)] {
			return 0, fmt.Errorf("%q is in no folder of the archive", header.Name)
		}
		if err := extract(root, header, archive); err != nil {
			return 0, err
		}
		if size += header.Size; header.Typeflag == tar.TypeDir {
			made[header.Name], folders = true, append(folders, header)
		}
	}
	// A sender that finds fault with what it has sent breaks off instead of ending.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return 0, err
	}
	for _, header := range slices.Backward(folders) { // last, since they may be read-only
		if err := describe(root, header); err != nil {
			return 0, err
		}
	}
	return size, nil
}

func extract(root *os.Root, header *tar.Header, contents io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o700)
	case tar.TypeLink:
		return root.Link(header.Linkname, header.Name)
	case tar.TypeSymlink:
		if err := root.Symlink(header.Linkname, header.Name); err != nil {
			return err
		}
		return own(root, header)
	case tar.TypeReg:
		file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, contents)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		return describe(root, header)
	}
	return fmt.Errorf("%q is not a file, a folder or a link", header.Name)
}

// describe gives a file or folder its owner, and then its mode, which a change of owner would cut.
func describe(root *os.Root, header *tar.Header) error {
	return errors.Join(own(root, header), root.Chmod(header.Name, header.FileInfo().Mode()&^fs.ModeType), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}

// own leaves all to the agent's user unless that is root, as it then runs all tasks.
func own(root *os.Root, header *tar.Header) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return root.Lchown(header.Name, header.Uid, header.Gid)
}
