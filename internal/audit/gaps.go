package audit

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/store/report"
)

// gapsOf returns, in order, the sequences that a stream has used and no longer holds.
func gapsOf(state jetstream.StreamState) (gaps []report.Span) {
	if state.FirstSeq > 1 {
		gaps = append(gaps, report.Span{First: 1, Last: state.FirstSeq - 1})
	}
	for _, sequence := range slices.Sorted(slices.Values(state.Deleted)) {
		if n := len(gaps); n > 0 && sequence <= gaps[n-1].Last+1 {
			gaps[n-1].Last = max(gaps[n-1].Last, sequence)
		} else {
			gaps = append(gaps, report.Span{First: sequence, Last: sequence})
		}
	}
	return gaps
}

// without returns the parts of gaps that no explained span covers. Both are in
// the order of their beginnings, and the explained ones may overlap.
func without(gaps, explained []report.Span) (rest []report.Span) {
	var covered uint64 // the highest end of the spans passed so far
	for _, gap := range gaps {
		for ; len(explained) > 0 && explained[0].First <= gap.Last; explained = explained[1:] {
			if first := max(gap.First, covered+1); first < explained[0].First {
				rest = append(rest, report.Span{First: first, Last: explained[0].First - 1})
			}
			covered = max(covered, explained[0].Last)
		}
		if first := max(gap.First, covered+1); first <= gap.Last {
			rest = append(rest, report.Span{First: first, Last: gap.Last})
		}
	}
	return rest
}

func describe(gap report.Span) string {
	if gap.First == gap.Last {
		return fmt.Sprintf("sequence %d", gap.First)
	}
	return fmt.Sprintf("sequences %d to %d", gap.First, gap.Last)
}
