package model_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func TestCoreSetText(t *testing.T) {
	for text, want := range map[string]string{"": "", "0": "0", "7, 0-2,1,3": "0-3,7", "1023,5,6": "5-6,1023"} {
		set, err := model.ParseCoreSet(text)
		require.NoError(t, err)
		require.Equal(t, want, set.String())
	}
	for _, text := range []string{"x", "-1", "3-1", "0-1024"} {
		_, err := model.ParseCoreSet(text)
		require.ErrorIs(t, err, model.ErrInvalid, text)
	}
}
