package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// What an archive can have the agent keep in memory.
const (
	maxWindow   = 128 << 20 // of a decompressor
	maxZipIndex = 64 << 20
	maxName     = 1024
)

// An entry is one file, folder or link on its way to a task. Nothing about it is trusted.
type entry struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	body     io.Reader // of a file
	link     string    // what a symlink points to, or the entry that a file with no body is another name for
}

// A walk hands over entries until there are no more or one is not accepted.
type walk func(accept func(entry) error) error

// formatOf names the kind of archive that a file's name ends in, or gives "".
func formatOf(name string) string {
	for format := range strings.FieldsSeq("tar.gz tar.bz2 tar.xz tar.zst tgz tbz2 txz tzst tar zip gz bz2 xz zst") {
		if strings.HasSuffix(name, "."+format) {
			return format
		}
	}
	return ""
}

// unpack walks an archive. What is not one, or is only compressed, gives one entry with the name.
func unpack(file *os.File, format, name string) walk {
	return func(accept func(entry) error) error {
		if format == "zip" {
			return unzip(file, accept)
		}
		body, err := decompress(file, format)
		if err != nil {
			return damaged(format, err)
		}
		defer body.Close()
		if !strings.HasPrefix(format, "t") {
			return accept(entry{name: name, mode: 0o644, body: body})
		}
		return untar(body, accept)
	}
}

func damaged(format string, err error) error {
	return fmt.Errorf("it is not a sound %s archive: %w", format, err)
}

func decompress(file io.Reader, format string) (io.ReadCloser, error) {
	switch file = bufio.NewReader(file); {
	case strings.HasSuffix(format, "gz"):
		return gzip.NewReader(file)
	case strings.HasSuffix(format, "bz2"):
		return io.NopCloser(bzip2.NewReader(file)), nil
	case strings.HasSuffix(format, "xz"):
		reader, err := xz.NewReader(file, maxWindow)
		return io.NopCloser(reader), err
	case strings.HasSuffix(format, "zst"):
		reader, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	}
	return io.NopCloser(file), nil
}

func untar(body io.Reader, accept func(entry) error) error {
	for archive := tar.NewReader(body); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressor's own checksum comes after the padding.
			if _, err = io.CopyN(io.Discard, body, 1<<20); err == nil || errors.Is(err, io.EOF) {
				return nil
			}
		}
		if err != nil {
			return damaged("tar", err)
		}
		e := entry{name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime, link: header.Linkname}
		if header.Typeflag != tar.TypeLink {
			e.body = archive
		}
		if header.Typeflag != tar.TypeXGlobalHeader {
			if err := accept(e); err != nil {
				return err
			}
		}
	}
}

// A meteredFile bounds the index of a zip archive, which is read whole.
type meteredFile struct {
	file *os.File
	left int64
}

func (m *meteredFile) ReadAt(into []byte, offset int64) (int, error) {
	if m.left -= int64(len(into)); m.left < 0 {
		return 0, refusef("its index is larger than %d MiB", maxZipIndex>>20)
	}
	return m.file.ReadAt(into, offset)
}

func unzip(file *os.File, accept func(entry) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	metered := &meteredFile{file, maxZipIndex}
	archive, err := zip.NewReader(metered, info.Size())
	if err != nil {
		return damaged("zip", err)
	}
	metered.left = math.MaxInt64
	for _, member := range archive.File {
		body, err := member.Open()
		if err != nil {
			return damaged("zip", err)
		}
		e := entry{name: member.Name, mode: member.Mode(), modified: member.Modified, body: body}
		if e.mode.Perm() == 0 { // its maker knew of no permissions
			e.mode |= 0o644
		}
		if e.mode&fs.ModeSymlink != 0 {
			var link []byte
			link, err = io.ReadAll(io.LimitReader(body, maxName+1))
			e.link = string(link)
		}
		if err == nil {
			err = accept(e)
		}
		if err := cmp.Or(err, body.Close()); err != nil {
			return err
		}
	}
	return nil
}
