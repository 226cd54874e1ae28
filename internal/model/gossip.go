package model

import "encoding/base64"

// DecodeGossipKey reads a key for AES in the form that operators handle.
func DecodeGossipKey(text Secret) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || len(key) != 16 && len(key) != 24 && len(key) != 32 {
		return nil, Invalidf(`a gossip key is 16, 24 or 32 bytes in base64, such as "operator gossip keyring generate" prints`)
	}
	return key, nil
}
