package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/store/report"
)

func FuzzParseCursor(f *testing.F) {
	f.Add(cursor(report.Cursor{At: time.Unix(1_800_000_000, 0), Source: 3, BusinessID: "A1001", Number: 7}))
	f.Fuzz(func(t *testing.T, text string) {
		place, err := parseCursor(text)
		if err != nil || text == "" {
			return
		}
		require.NotContains(t, place.BusinessID, "\x00")
		again, err := parseCursor(cursor(place))
		require.NoError(t, err)
		require.Equal(t, place, again)
	})
}
