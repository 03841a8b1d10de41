package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// readFacts adds to facts what deciding the events depends on.
//
// Each look-up is a lateral subquery with "offset 0", which pins the plan to
// one index probe for each key.
func (t *tx) readFacts(ctx context.Context, events []grants.Event, busy func(int) bool, facts *grants.Facts) error {
	// The needs are derived from the rules last seen, to travel with BEGIN.
	for assumed := (*grants.Rules)(nil); assumed != t.rules; {
		assumed = t.rules
		needs := assumed.Needs(events, busy)
		t.queueReceiptsRead(needs.Boundaries, facts)
		t.queueRefundsRead(needs.Refunds, facts)
		t.queueLikesRead(needs, facts)
		t.queueHoldingsRead(needs.Holdings, facts)
		t.queueStockRead(needs.Stock, facts)
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	facts.Now = t.now
	if t.anyDismissed {
		digests := make([][]byte, 0, len(events))
		for i := range events {
			if !busy(i) {
				digests = append(digests, digestOf(&events[i]))
			}
		}
		t.queueDigestsRead("dismissed_events", digests, facts.Dismissed)
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	return t.needCatalog()
}

func boundaryColumns(boundaries []grants.Boundary) []any {
	return []any{
		column(boundaries, func(b grants.Boundary) int32 { return b.Source }),
		column(boundaries, func(b grants.Boundary) string { return b.BusinessID }),
	}
}
