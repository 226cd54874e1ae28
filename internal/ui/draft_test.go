package ui

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestAnyValueSurvivesATextArea(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", " ", "\n", "\r\n", "\r", "\x00", "\xff", "é", "\ufeff"}
	for range 5000 {
		var value string
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		s := spellValue(value)
		require.True(t, utf8.ValidString(s.Text) && !strings.ContainsAny(s.Text, "\r\x00"), "a browser would change %q", s.Text)
		again, err := s.value()
		require.NoError(t, err)
		require.Equal(t, value, string(again))
	}
}
