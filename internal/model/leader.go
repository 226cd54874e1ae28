package model

//go:generate go tool msgp -io=false -tests=false

// Leader is the server that last took up the leader's work. It is stored so that every server can announce it.
type Leader struct {
	Name    string
	ID      string
	Address string
	Since   Instant
	Stamp
}
