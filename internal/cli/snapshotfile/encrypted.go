package snapshotfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/textfile"
)

// IdentityFlag lets the command's Read open an encrypted snapshot.
func IdentityFlag(c *command.Call) {
	c.Flags.String("identity", "", "Decrypt the snapshot with the age key in this `file`.")
}

func decrypted(c *command.Call, snapshot io.Reader) (io.Reader, error) {
	const magic = "age-encryption.org/"
	buffered := bufio.NewReader(snapshot)
	if head, _ := buffered.Peek(len(magic)); string(head) != magic { // an error will come again
		return buffered, nil
	}
	flag := c.Flags.Lookup("identity")
	switch {
	case flag == nil:
		return nil, errors.New("it is encrypted; decrypt it with age first")
	case flag.Value.String() == "":
		return nil, errors.New("it is encrypted; give the age key's file with -identity")
	}
	text, err := os.ReadFile(flag.Value.String())
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return nil, err
	}
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag.Value, err)
	}
	return age.Decrypt(buffered, identities...)
}
