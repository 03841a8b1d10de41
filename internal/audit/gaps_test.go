package audit

import (
	"cmp"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/grantworker/grantworker/store/report"
)

func TestUnexplainedGapsAgreeWithCounting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const last = 30
		state := jetstream.StreamState{FirstSeq: rapid.Uint64Range(0, last).Draw(t, "first")}
		state.Deleted = rapid.SliceOfDistinct(rapid.Uint64Range(state.FirstSeq+1, last+1), rapid.ID).Draw(t, "deleted")
		explained := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) report.Span {
			first := rapid.Uint64Range(0, last).Draw(t, "from")
			return report.Span{First: first, Last: first + rapid.Uint64Range(0, 8).Draw(t, "length")}
		}), 0, 5).Draw(t, "explained")
		slices.SortFunc(explained, func(a, b report.Span) int { return cmp.Compare(a.First, b.First) })

		var want, got []uint64
		for n := uint64(1); n <= last+1; n++ {
			gone := n < state.FirstSeq || slices.Contains(state.Deleted, n)
			if gone && !slices.ContainsFunc(explained, func(s report.Span) bool { return s.First <= n && n <= s.Last }) {
				want = append(want, n)
			}
		}
		for _, gap := range without(gapsOf(state), explained) {
			for n := gap.First; n <= gap.Last; n++ {
				got = append(got, n)
			}
		}
		require.Equal(t, want, got)
	})
}
