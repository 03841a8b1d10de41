package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// lockSearch is the state of a batch's search for the events that need someone's lock. Each
// step waits for that lock again, so the search may stop early and go on in a later release.
type lockSearch struct {
	// blockedSince is when a part first waited too long, and ends is when to stop halving.
	blockedSince, ends time.Time
	// locked is nil until Postgres has been asked.
	locked map[ledger.Target]bool
	// found is whether one boundary has been set apart. No search stops before that.
	found bool
	// unreached are the ids of the released events that the search left in a blocked group,
	// with nothing to show that they are blocked themselves.
	unreached map[int64]bool
}

// behindOwnBatch reports whether a blocked part should just try again, because one of
// the fleet's own batches may have the lock. Those end within their time-out.
func (w *splitter) behindOwnBatch(ctx context.Context) bool {
	w.search.blockedSince = cmp.Or(w.search.blockedSince, time.Now())
	return time.Since(w.search.blockedSince) < w.DB.Timeout && w.DB.AnotherBatchIsSlow(ctx)
}

// halveBlocked is [splitter.halves] for events that waited too long for a lock.
func (w *splitter) halveBlocked(ctx context.Context, part []int, cause error) (first, second []int) {
	rules := w.KnownRules()
	by := func(isSecond func(e *grants.Event) bool) {
		first = slices.DeleteFunc(slices.Clone(part), func(i int) bool { return isSecond(&w.whole.Events[i]) })
		second = slices.DeleteFunc(slices.Clone(part), func(i int) bool { return !isSecond(&w.whole.Events[i]) })
	}
	// All the buyers of a blocked item are blocked, so they are set apart in one step.
	if stock, ok := errors.AsType[ledger.StockError](cause); ok {
		by(func(e *grants.Event) bool {
			return slices.ContainsFunc(rules.Expand(rules.Offered(e)), func(l grants.Line) bool { return l.ItemID == stock.ItemID })
		})
		if len(first) == 0 {
			return second, nil
		} else if len(second) > 0 {
			return first, second
		}
	}
	// So are the events whose own or whose user's rows are locked, since Postgres can list those.
	target := func(e *grants.Event) ledger.Target { return ledger.Target{Boundary: rules.Boundary(e), UID: e.UID} }
	if w.search.locked == nil {
		// If it cannot, halving finds them.
		w.search.locked, _ = ledger.FindLocked(ctx, w.DB, pg.Column(w.whole.Events, func(e grants.Event) ledger.Target { return target(&e) }))
	}
	if by(func(e *grants.Event) bool { return w.search.locked[target(e)] }); len(first) > 0 && len(second) > 0 {
		return first, second
	}
	// An order with no limit changes no row that is there, so it is unlikely to be blocked.
	if by(func(e *grants.Event) bool {
		return !e.NamesItems() || slices.ContainsFunc(rules.Expand(rules.Offered(e)), func(l grants.Line) bool { return rules.Limited(l.ItemID) })
	}); len(first) > 0 && len(second) > 0 {
		return first, second
	}

	// The events of one boundary need the same rows, as the likes of one message do.
	failures := map[grants.Boundary]int{}
	for _, i := range part {
		boundary := rules.Boundary(&w.whole.Events[i])
		failures[boundary] = max(failures[boundary], w.whole.failures(i))
	}
	if len(failures) == 1 {
		w.search.found = true
		return part, nil
	}
	if w.search.ends = cmp.Or(w.search.ends, time.Now().Add(w.searchTime)); w.search.found && time.Now().After(w.search.ends) {
		for n, from := range pick(w.whole.released, part) {
			w.search.unreached[from.ID] = !w.search.locked[target(&w.whole.Events[part[n]])]
		}
		return part, nil
	}
	// Those that earlier searches have found go last, so that this one finds others.
	sorted := slices.SortedFunc(maps.Keys(failures), func(a, b grants.Boundary) int { return failures[a] - failures[b] })
	later := pg.Set(sorted[len(sorted)/2:])
	by(func(e *grants.Event) bool { return later[rules.Boundary(e)] })
	return first, second
}
