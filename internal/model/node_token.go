package model

import "strings"

const nodeTokenPrefix = "node:"

// NodeToken is what a node shows to the servers' API, with ACLs or without.
func NodeToken(id ID, secret Secret) Secret { return Secret(nodeTokenPrefix+id.String()+":") + secret }

// ParseNodeToken reads what NodeToken wrote.
func ParseNodeToken(token Secret) (id ID, secret Secret, ok bool) {
	rest, ok := strings.CutPrefix(string(token), nodeTokenPrefix)
	if !ok {
		return id, "", false
	}
	name, rest, _ := strings.Cut(rest, ":")
	id, err := ParseID(name)
	return id, Secret(rest), err == nil
}
