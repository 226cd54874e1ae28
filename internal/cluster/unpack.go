package cluster

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/gzip"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxSmallFile bounds the files of an archive that are read into memory.
const maxSmallFile = 1 << 20

// An Inspection describes a sound archive.
type Inspection struct {
	Created time.Time
	Meta    raft.SnapshotMeta
	Stats   []store.SectionStats
}

// Inspect checks a whole archive, and keeps none of its rows.
func Inspect(archive io.Reader) (Inspection, error) {
	var stats []store.SectionStats
	found, err := unpack(archive, func(state io.Reader) (err error) {
		stats, err = store.Survey(state)
		return err
	})
	found.Stats = stats
	return found, err
}

// ArchiveSize tells from an archive's first bytes about how long it is, or 0 if they do not say.
func ArchiveSize(head []byte) int64 {
	found, _ := unpack(bytes.NewReader(head), func(io.Reader) error { return nil })
	return found.Meta.Size
}

// unpack streams an archive's state to read. What that has seen is sound only if unpack succeeds.
func unpack(archive io.Reader, read func(state io.Reader) error) (Inspection, error) {
	var u unpacker
	switch err := u.run(archive, read); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return u.Inspection, model.Invalidf("the snapshot is cut short")
	case err != nil:
		return u.Inspection, model.Invalidf("the file is damaged, or is not a snapshot: %w", err)
	case u.unreadable != nil:
		return u.Inspection, model.Invalidf("%w", u.unreadable)
	}
	return u.Inspection, nil
}

type unpacker struct {
	Inspection
	files *tar.Reader
	sums  []string // the lines that SHA256SUMS should have
	// unreadable is the state's own fault, which counts only once damage has been ruled out.
	unreadable error
}

func (u *unpacker) run(archive io.Reader, read func(io.Reader) error) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	u.files = tar.NewReader(unzipped)
	if err := u.next("meta.json", func(file io.Reader) error {
		return json.UnmarshalRead(io.LimitReader(file, maxSmallFile), &u.Meta)
	}); err != nil {
		return err
	}
	if err := u.next("state.bin", func(file io.Reader) error {
		u.unreadable = readState(bufio.NewReader(file), read)
		return nil
	}); err != nil {
		return err
	}
	if err := u.next("SHA256SUMS", u.compareSums); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, unzipped) // gzip's own checksum is at its very end
	return err
}

func (u *unpacker) next(name string, read func(io.Reader) error) error {
	header, err := u.files.Next()
	if err != nil {
		return err
	}
	if header.Name != name {
		return fmt.Errorf("it has %q where %s should be", header.Name, name)
	}
	u.Created = header.ModTime
	hash := sha256.New()
	if err := read(io.TeeReader(u.files, hash)); err != nil {
		return err
	}
	_, err = io.Copy(hash, u.files)
	u.sums = append(u.sums, fmt.Sprintf("%x  %s", hash.Sum(nil), name))
	return err
}

func (u *unpacker) compareSums(file io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(file, maxSmallFile))
	if err != nil {
		return err
	}
	for _, sum := range u.sums {
		if !slices.Contains(strings.Split(string(text), "\n"), sum) {
			return fmt.Errorf("the checksum of %s does not match", strings.Fields(sum)[1])
		}
	}
	return nil
}

func readState(state *bufio.Reader, read func(io.Reader) error) (err error) {
	const s2Start = 0xff
	if first, _ := state.Peek(1); len(first) == 0 || first[0] != s2Start {
		return errors.New("this snapshot is Nomad's or Consul's, whose state muster cannot read; submit the jobs to muster instead")
	}
	// A row that no server wrote may lack what an index needs.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("cannot read the snapshot: %v", fault)
		}
	}()
	return read(state)
}
