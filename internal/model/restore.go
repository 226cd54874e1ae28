package model

//go:generate go tool msgp -io=false -tests=false

// A RestorePart is a piece of a snapshot on its way through the log.
type RestorePart struct {
	Restore ID
	Number  int
	Data    []byte
	Stamp
}
