package store

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A saved snapshot is an S2 stream, which checksums each block, of MessagePack:
//
//	contents, then for each of its sections: chunk of rows, ..., empty chunk

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:1024
//msgp:ignore SectionStats

// Contents heads a saved snapshot.
type Contents struct {
	Format       int
	Index, Floor uint64
	Sections     []SectionHeader
}

// A SectionHeader describes one saved table.
type SectionHeader struct {
	Name  string
	Marks []uint64
}

const (
	chunkSize = 64 << 10
	// maxChunk is above the largest row, and keeps a forged length from exhausting memory.
	maxChunk = 256 << 20
)

// Save writes a snapshot, in memory that does not grow with its allocations.
func Save(s *Snapshot, to io.Writer) error {
	compressed := s2.NewWriter(to, s2.WriterConcurrency(1), s2.WriterBlockSize(4*chunkSize))
	w := &chunkWriter{out: msgp.NewWriter(compressed)}
	contents := Contents{Format: FormatLevel, Index: s.Index, Floor: s.Floor}
	for _, section := range sections {
		contents.Sections = append(contents.Sections, SectionHeader{section.name, section.marks(s)})
	}
	if err := w.add(&contents); err != nil {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	for _, section := range sections {
		if err := errors.Join(section.save(s, w), w.flush(), w.out.WriteBytes(nil)); err != nil {
			return err
		}
	}
	return errors.Join(w.out.Flush(), compressed.Close())
}

type chunkWriter struct {
	out      *msgp.Writer
	chunk    []byte
	versions model.VersionTable
}

func (w *chunkWriter) add(row msgp.Marshaler) (err error) {
	if version := versionOf(row); version != nil {
		if w.chunk, err = w.versions.Append(w.chunk, *version); err != nil {
			return err
		}
	}
	if w.chunk, err = row.MarshalMsg(w.chunk); err != nil || len(w.chunk) < chunkSize {
		return err
	}
	return w.flush()
}

func (w *chunkWriter) flush() error {
	if len(w.chunk) == 0 {
		return nil
	}
	err := w.out.WriteBytes(w.chunk)
	w.chunk = w.chunk[:0]
	return err
}

// Load replaces the state with a saved snapshot, once all of that has proved sound.
func (s *Store) Load(from io.Reader) error {
	return s.Restore(func(tx *table.Tx) error {
		_, err := read(tx, from)
		return err
	})
}

// SectionStats counts the rows of one saved table, and their bytes before compression.
type SectionStats struct {
	Name       string
	Count, Sum uint64
}

// Survey reads every row of a saved snapshot, in memory that does not grow with its allocations.
func Survey(from io.Reader) ([]SectionStats, error) { return read(nil, from) }

func read(tx *table.Tx, from io.Reader) ([]SectionStats, error) {
	stats, err := readSections(tx, msgp.NewReader(s2.NewReader(from)))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot: %w", err)
	}
	return stats, nil
}

func readSections(tx *table.Tx, in *msgp.Reader) ([]SectionStats, error) {
	chunk, err := in.ReadBytesLimit(nil, maxChunk)
	if err != nil {
		return nil, err
	}
	var contents Contents
	if err := model.Unpack(chunk, &contents); err != nil {
		return nil, err
	}
	if contents.Format > FormatLevel {
		return nil, newerFormat(contents.Format)
	}
	var versions model.VersionTable
	stats := make([]SectionStats, len(contents.Sections))
	for n, header := range contents.Sections {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == header.Name })
		if i < 0 || len(header.Marks) == 0 {
			return nil, fmt.Errorf("this muster does not know its section %q; run a newer one", header.Name)
		}
		if tx != nil {
			tx.Index, tx.Floor = contents.Index, contents.Floor
			sections[i].loadMarks(tx, header.Marks)
		}
		for stats[n].Name = header.Name; ; stats[n].Sum += uint64(len(chunk)) {
			if chunk, err = in.ReadBytesLimit(chunk[:0], maxChunk); err != nil {
				return nil, err
			}
			if len(chunk) == 0 {
				break
			}
			if err := model.CheckPacked(chunk); err != nil {
				return nil, err
			}
			for rest := chunk; len(rest) > 0; stats[n].Count++ {
				if rest, err = sections[i].load(tx, &versions, rest); err != nil {
					return nil, err
				}
			}
		}
	}
	return stats, nil
}
