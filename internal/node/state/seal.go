package state

import (
	"errors"
	"hash/crc32"

	"github.com/tinylib/msgp/msgp"
	"go.etcd.io/bbolt"

	"github.com/muster/muster/internal/model"
)

// seal encodes a value with its checksum after it. bbolt checks only its own
// header, and a changed bit in a job would be run as the job's command.
func seal(value msgp.Marshaler) ([]byte, error) {
	b, err := value.MarshalMsg(nil)
	return msgp.AppendUint32(b, crc32.ChecksumIEEE(b)), err
}

// checkLengths refuses a key or value that is longer than the file. bbolt
// trusts a damaged length, and would hand out gigabytes of whatever memory follows.
func checkLengths(tx *bbolt.Tx) error {
	fits := func(key, value []byte) error {
		if int64(len(key)+len(value)) > tx.Size() {
			return errors.New("the file is damaged: an entry is longer than the file")
		}
		return nil
	}
	cursor := tx.Cursor()
	for name, _ := cursor.First(); name != nil; name, _ = cursor.Next() {
		if err := fits(name, nil); err != nil {
			return err
		}
		if err := tx.Bucket(name).ForEach(fits); err != nil {
			return err
		}
	}
	return nil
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
