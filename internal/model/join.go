package model

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:tuple Invitation
//msgp:limit arrays:1000
//msgp:replace Secret with:string

// A JoinRole is what a join token lets a machine become.
type JoinRole string

// The roles.
const (
	JoinAsNode   JoinRole = "node"
	JoinAsServer JoinRole = "server"
)

// A JoinToken is what the servers remember of an invitation.
type JoinToken struct {
	ID         ID
	Role       JoinRole
	SecretHash [32]byte `json:"-"`
	CreateTime Instant
	ExpireTime Instant
	Stamp
}

// An Invitation is what the text of a join token holds.
type Invitation struct {
	Role    JoinRole
	Region  string
	Secret  Secret
	CAPin   [32]byte // the SHA-256 sum of the CA's certificate
	Servers []string // RPC addresses
}

// JoinTokenID names the token that has a secret.
func JoinTokenID(secret Secret) ID {
	hash := secret.Hash()
	return ID(hash[:len(ID{})])
}

// invitationPrefix carries the format, and lets a scanner for secrets know one.
const invitationPrefix = "muster1_"

// Token returns the text that is handed to a machine. It ends in a checksum, so that a slip in copying shows at once.
func (i *Invitation) Token() Secret {
	b, _ := i.MarshalMsg(nil) // none of its fields can fail
	return Secret(invitationPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))))
}

// ParseInvitation reads a join token. Its errors never quote it.
func ParseInvitation(token Secret) (*Invitation, error) {
	text, ok := strings.CutPrefix(strings.TrimSpace(string(token)), invitationPrefix)
	if !ok {
		return nil, Invalidf("a join token starts with %s", invitationPrefix)
	}
	b, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if end := len(b) - crc32.Size; err == nil && end > 0 && crc32.ChecksumIEEE(b[:end]) == binary.BigEndian.Uint32(b[end:]) {
		invitation := new(Invitation)
		if err := Unpack(b[:end], invitation); err == nil && len(invitation.Servers) > 0 {
			return invitation, nil
		}
	}
	return nil, Invalidf("the join token has been altered or cut short")
}
