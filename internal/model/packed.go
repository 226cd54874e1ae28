package model

import "github.com/tinylib/msgp/msgp"

// CheckPacked makes sure that b is whole MessagePack values. The generated decoders allocate
// whatever a length announces, so without this a few damaged bytes could exhaust the memory.
func CheckPacked(b []byte) (err error) {
	for len(b) > 0 && err == nil {
		b, err = msgp.Skip(b)
	}
	return err
}

// Unpack decodes MessagePack that comes from outside the process.
func Unpack(b []byte, into msgp.Unmarshaler) error {
	err := CheckPacked(b)
	if err == nil {
		_, err = into.UnmarshalMsg(b)
	}
	return err
}
