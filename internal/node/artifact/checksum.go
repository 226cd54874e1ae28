package artifact

import (
	"bytes"
	"context"
	"crypto/md5"  //nolint:gosec // jobs name it
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/muster/muster/internal/textfile"
)

// A checksum is a digest, whose length tells its algorithm. It is nil if there is none.
type checksum []byte

// algorithm gives no name for a length that none has.
func (c checksum) algorithm() (string, hash.Hash) {
	switch len(c) {
	case md5.Size:
		return "md5", md5.New() //nolint:gosec // as above
	case sha1.Size:
		return "sha1", sha1.New() //nolint:gosec // as above
	case sha256.Size:
		return "sha256", sha256.New()
	case sha512.Size:
		return "sha512", sha512.New()
	}
	return "", nil
}

// parseChecksum reads [ALGORITHM:]HEX, and returns nil for anything else.
func parseChecksum(text string) checksum {
	named, digits, ok := strings.Cut(text, ":")
	if !ok {
		digits = text
	}
	sum, err := hex.DecodeString(digits)
	if name, _ := checksum(sum).algorithm(); err != nil || name == "" || ok && !strings.EqualFold(named, name) {
		return nil
	}
	return sum
}

// verify reads the file, and leaves it at its start.
func (c checksum) verify(file *os.File) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil || c == nil {
		return err
	}
	name, hash := c.algorithm()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
		return err
	}
	if got := hash.Sum(nil); !bytes.Equal(got, c) {
		return fmt.Errorf("its %s checksum is %x, and should be %x", name, got, []byte(c))
	}
	return nil
}

// expected returns the checksum that the job gives, or looks it up in the list that the job names.
func (s *source) expected(ctx context.Context) (checksum, error) {
	address, listed := strings.CutPrefix(s.checksum, "file:")
	if !listed {
		sum := parseChecksum(s.checksum)
		if sum == nil && s.checksum != "" {
			return nil, refusal("its checksum is not md5, sha1, sha256 or sha512, a colon, and the whole digest in hex")
		}
		return sum, nil
	}
	list, err := s.url.Parse(address)
	if err != nil || list.Scheme != "http" && list.Scheme != "https" {
		return nil, refusal("its checksum file is not at an http or https URL")
	}
	var header http.Header
	if list.Scheme == s.url.Scheme && list.Host == s.url.Host {
		header = s.header
	}
	body, err := get(ctx, list, header, s.insecure)
	if err != nil {
		return nil, fmt.Errorf("for its checksum file, %w", err)
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 16<<20))
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read its checksum file: %w", err)
	}
	if sum := findChecksum(string(text), s.url.Path); sum != nil {
		return sum, nil
	}
	return nil, fmt.Errorf("its checksum file has no line for %s", path.Base(s.url.Path))
}

// findChecksum reads lines of "HEX  NAME", "ALGORITHM (NAME) = HEX" or a digest alone. Of the
// names, the one that has the most of the file's path wins, and then one with its last part.
func findChecksum(list, file string) (found checksum) {
	best := 0
	for line := range strings.Lines(list) {
		line = strings.TrimSpace(line)
		digits, name := line, ""
		if before, after, ok := strings.Cut(line, ") = "); ok {
			_, name, _ = strings.Cut(before, "(")
			digits = after
		} else if i := strings.IndexAny(line, " \t"); i > 0 {
			digits, name = line[:i], strings.TrimLeft(line[i:], " \t*")
		}
		fit := 0
		switch name = path.Clean("/" + name); {
		case name == "/" || name == "/-":
			fit = 1
		case strings.HasSuffix(file, name):
			fit = 2 + len(name)
		case path.Base(name) == path.Base(file):
			fit = 2
		}
		if sum := parseChecksum(digits); sum != nil && fit > best {
			found, best = sum, fit
		}
	}
	return found
}
