package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// settler sends an operator's events down the settling path, or previews them.
type settler struct {
	store *store.Store
	by    action.Operator
	// preview is nil for a real run.
	preview *store.Preview
	ceiling *int64
}

func newSettler(s *store.Store, by action.Operator, preview bool, ceiling *int64) settler {
	if preview {
		return settler{s, by, s.NewPreview(0), ceiling}
	}
	return settler{s, by, nil, ceiling}
}

// settle returns a verdict for each event, and waits for those whose key is busy. After an error,
// those that are not known to be settled are [grants.Waiting]. Unless describe is nil, each event
// that changes something is recorded in its own transaction.
func (s settler) settle(ctx context.Context, events []grants.Event, describe func(*grants.Event) action.Record) ([]grants.Verdict, error) {
	verdicts := make([]grants.Verdict, len(events))
	for delays := store.BusyDelays(); ; {
		var open []int
		for i := range verdicts {
			if verdicts[i].Outcome == grants.Waiting {
				open = append(open, i)
			}
		}
		decided, err := s.try(ctx, pg.Column(open, func(i int) grants.Event { return events[i] }), describe)
		for n, v := range decided {
			verdicts[open[n]] = v
		}
		if err != nil || !slices.ContainsFunc(decided, func(v grants.Verdict) bool { return v.Outcome == grants.Waiting }) {
			return verdicts, err
		}
		if !delays.Wait(ctx) {
			return verdicts, ctx.Err()
		}
	}
}

func (s settler) try(ctx context.Context, events []grants.Event, describe func(*grants.Event) action.Record) ([]grants.Verdict, error) {
	if s.preview != nil {
		verdicts, err := s.preview.Decide(ctx, events)
		s.preview.Prune(verdicts, func(int) bool { return false })
		return verdicts, cmp.Or(err, s.checkCeiling(verdicts))
	}
	// A batch that takes several transactions does not return the items that it granted.
	items := map[grants.Boundary]grants.Lines{}
	done, err := s.store.SettleBatch(ctx, store.Batch{Events: events, After: func(t *pg.Tx, done store.Settled) error {
		var records []action.Record
		for i, v := range done.Verdicts {
			if e := &done.Events[i]; describe != nil && v.Outcome.Settles() {
				r := describe(e)
				r.Source, r.BusinessID, r.UID = e.SourceName(), e.BusinessID(), v.UID
				records, items[v.Boundary] = append(records, r), v.Items
			}
		}
		if records != nil {
			action.Queue(t, s.by, records...)
		}
		return s.checkCeiling(done.Verdicts)
	}})
	for i := range done.Verdicts {
		if v := &done.Verdicts[i]; v.Outcome == grants.Granted {
			v.Items = items[v.Boundary]
		}
	}
	return done.Verdicts, err
}

// errBulkUnderCeiling refuses a ceiling for work that takes several transactions, since the earlier ones
// could not be undone when a later one went over it.
const errBulkUnderCeiling = store.RequestError("a ceiling on units allows one order at a time")

// checkCeiling refuses to move more units than the operator may. It counts the verdicts and not the
// request, so that it sees the contents of bundles and a price that is paid back.
func (s settler) checkCeiling(verdicts []grants.Verdict) error {
	var units int64
	for _, v := range verdicts {
		for _, line := range slices.Concat(v.Items, v.Repaid) {
			if v.Outcome.Settles() {
				units += line.Quantity
			}
		}
	}
	if s.ceiling != nil && units > *s.ceiling {
		return store.RequestErrorf("that would move %d units, and the ceiling is %d, so nothing was changed; ask someone with a higher one", units, *s.ceiling)
	}
	return nil
}

// checkRequest turns a flaw into a [store.RequestError], and requires who and why of a real run.
func checkRequest(flaw error, by action.Operator, preview bool) error {
	switch {
	case flaw != nil:
		return store.RequestError(flaw.Error())
	case preview:
		return nil
	case strings.TrimSpace(by.Note) == "":
		return store.RequestError("the reason is missing; whatever changes a backpack is recorded with why")
	}
	return by.Check()
}

// findOrders returns the whole entry of each id, or nil.
func findOrders(ctx context.Context, s *store.Store, sourceName string, ids ...string) ([]*decide.Entry, error) {
	rules, err := s.Rules(ctx)
	if err != nil {
		return nil, err
	}
	source := rules.Source(sourceName)
	if source == nil {
		return nil, unknownSource(rules, sourceName)
	}
	return report.Orders(ctx, s, *source, ids)
}

func orderWords(e *grants.Event) string { return e.SourceName() + " " + grants.Quote(e.BusinessID()) }
