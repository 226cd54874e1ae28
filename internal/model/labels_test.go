package model

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"
)

// Events' details were first stored from a Go map.
func TestLabelsAreReadInAnyOrder(t *testing.T) {
	stored := msgp.AppendMapHeader(nil, 3)
	for _, word := range []string{"signal", "0", "oom_killed", "false", "exit_code", "3"} {
		stored = msgp.AppendString(stored, word)
	}
	var labels Labels
	_, err := labels.UnmarshalMsg(stored)
	require.NoError(t, err)
	require.Equal(t, NewLabels(map[string]string{"exit_code": "3", "oom_killed": "false", "signal": "0"}), labels)
	require.Equal(t, "3", labels.Get("exit_code"))
}
