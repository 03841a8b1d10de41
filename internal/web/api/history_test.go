package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/store"
)

func FuzzParseCursor(f *testing.F) {
	f.Add(cursor(store.LedgerPlace{At: time.Unix(1_800_000_000, 0), SpendID: 7, Key: "1_3_A1001"}))
	f.Fuzz(func(t *testing.T, text string) {
		place, err := parseCursor(text)
		if err != nil || text == "" {
			return
		}
		require.NotContains(t, place.Key, "\x00")
		again, err := parseCursor(cursor(place))
		require.NoError(t, err)
		require.Equal(t, place, again)
	})
}
