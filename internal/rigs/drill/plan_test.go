package drill

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlanFollowsTheSeed(t *testing.T) {
	for _, faults := range []int{0, 1, 39, 40, 200, 1000} {
		rounds, err := plan(Options{Seed: 7, Faults: faults})
		require.NoError(t, err)
		again, _ := plan(Options{Seed: 7, Faults: faults})
		require.Equal(t, rounds, again)

		total, seen := 0, map[string]bool{}
		for i, r := range rounds {
			before, timed := total, false
			for _, track := range r {
				for _, f := range track {
					total, seen[f.name], timed = total+1, true, timed || f.timed
					require.True(t, f.name != consumerDeleted || i == 0, "a late replay would hide losses")
				}
			}
			require.True(t, !timed || total == before+1, "a timed fault strikes alone")
		}
		require.Equal(t, faults, total)
		if faults >= 40 {
			require.Len(t, seen, len(kinds))
			other, _ := plan(Options{Seed: 8, Faults: faults})
			require.NotEqual(t, rounds, other)
		}
	}
	_, err := plan(Options{Only: []string{"meteor"}})
	require.ErrorContains(t, err, `no fault named "meteor"`)
}

func TestEveryKindIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/drill.md")
	require.NoError(t, err)
	for _, name := range Kinds() {
		require.Contains(t, string(page), "`"+name+"`")
	}
}
