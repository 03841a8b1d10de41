package grants_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
)

func TestKeysRoundTrip(t *testing.T) {
	b := grants.Boundary{Source: 100, BusinessID: "20001:2027_01_02"}
	require.Equal(t, "10_100_20001:2027_01_02", b.Key(10))
	parsed, item, err := grants.ParseKey(b.Key(10))
	require.NoError(t, err)
	require.Equal(t, b, parsed)
	require.EqualValues(t, 10, item)
	for _, key := range []string{"", "1_3", "1_3_", "01_3_A", "+1_3_A", "x_3_A", "1_0_A"} {
		_, _, err := grants.ParseKey(key)
		require.Error(t, err, key)
	}
}

func FuzzStoredForms(f *testing.F) {
	f.Add("1:2,10:500")
	f.Add("1_3_A1001")
	f.Fuzz(func(t *testing.T, text string) {
		if b, item, err := grants.ParseKey(text); err == nil {
			require.Equal(t, text, b.Key(item))
		}
		if lines, err := grants.ParseLines(text); err == nil {
			again, err := grants.ParseLines(lines.String())
			require.NoError(t, err)
			require.Equal(t, lines, again)
		}
	})
}
