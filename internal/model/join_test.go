package model_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

func TestAJoinTokenIsReadWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		invitation := &model.Invitation{
			Role: model.JoinAsNode, Region: rapid.String().Draw(t, "region"), Secret: model.Secret(rapid.String().Draw(t, "secret")),
			CAPin: rapid.Make[[32]byte]().Draw(t, "pin"), Servers: rapid.SliceOfN(rapid.String(), 1, 5).Draw(t, "servers"),
		}
		token := invitation.Token()
		read, err := model.ParseInvitation(" " + token + "\r\n")
		require.NoError(t, err)
		require.Equal(t, invitation, read)

		at := rapid.IntRange(0, len(token)-1).Draw(t, "at")
		other := rapid.ByteRange('!', '~').Filter(func(b byte) bool { return b != token[at] }).Draw(t, "other")
		for _, damaged := range []model.Secret{token[:at], token[:at] + model.Secret(rune(other)) + token[at+1:]} {
			_, err := model.ParseInvitation(damaged)
			require.ErrorIs(t, err, model.ErrInvalid)
		}
	})
}
