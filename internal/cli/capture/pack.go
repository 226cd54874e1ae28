package capture

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// pack writes an archive that unpacks to a folder of the same name.
func pack(folder, archive string) error {
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(file)
	packed, files := tar.NewWriter(zipped), os.DirFS(folder)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return add(packed, filepath.Join(folder, name), path.Join(filepath.Base(folder), name))
	})
	if err = errors.Join(err, packed.Close(), zipped.Close(), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(archive)
	}
	return err
}

func add(packed *tar.Writer, from, name string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := packed.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = file.WriteTo(packed)
	return err
}
