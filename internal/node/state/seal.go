package state

import (
	"errors"
	"hash/crc32"

	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
)

// seal encodes a value with its checksum after it. bbolt checks only its own
// header, and a changed bit in a job would be run as the job's command.
func seal(value msgp.Marshaler) ([]byte, error) {
	b, err := value.MarshalMsg(nil)
	return msgp.AppendUint32(b, crc32.ChecksumIEEE(b)), err
}

// unseal reads what seal wrote. The format allows a value without a checksum.
func unseal(b []byte, into msgp.Unmarshaler) error {
	tail, err := msgp.Skip(b)
	if err == nil && len(tail) > 0 {
		if sum, _, err := msgp.ReadUint32Bytes(tail); err != nil || sum != crc32.ChecksumIEEE(b[:len(b)-len(tail)]) {
			return errors.New("the file is damaged: a checksum does not match")
		}
	}
	return model.Unpack(b, into)
}
