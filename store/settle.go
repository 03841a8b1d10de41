package store

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/lock"
)

// batch is what one transaction settles.
type batch struct {
	events []grants.Event
	// busy reports whether someone else holds the key of events[i].
	busy func(i int) bool
	// contested means that other transactions may be settling the same events.
	contested bool
	// released goes with events when they were taken from the parked ones.
	released []parkedRow
}

func never(int) bool  { return false }
func always(int) bool { return true }

// Settle decides the events and commits the outcome, in order, returning a
// verdict for each. An event whose key is busy gets [grants.Waiting], and must
// be offered again. Every other event may be acked.
//
// After an error nothing may be acked, though some events may have been
// committed. Settling an event again is always safe.
func (s *Store) Settle(ctx context.Context, events []grants.Event) (verdicts []grants.Verdict, err error) {
	err = s.lockFree(ctx, s.rules.Load(), events, func(ctx context.Context, b batch) error {
		verdicts, err = s.settleOrSplit(ctx, b)
		return err
	})
	return verdicts, err
}

// Recognize finds the events that are duplicates, with one read and no lock,
// and leaves the rest [grants.Waiting]. It saves work when most are.
func (s *Store) Recognize(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	return s.settleOrSplit(ctx, batch{events: events, busy: always})
}

// lockFree locks the keys that are free, and runs fn on the events as a batch.
func (s *Store) lockFree(ctx context.Context, rules *grants.Rules, events []grants.Event, fn func(context.Context, batch) error) error {
	keys := make([]string, 0, len(events))
	places := make([]int32, len(events)) // in keys, counted from 1; 0 for an event with no key
	for i := range events {
		if b := rules.Boundary(&events[i]); b.Source != 0 && events[i].Flaw == "" {
			keys = append(keys, b.String())
			places[i] = int32(len(keys)) //nolint:gosec // A batch is far smaller.
		}
	}
	return s.locker.DoFree(ctx, keys, func(ctx context.Context, got lock.Claim) error {
		busy := func(i int) bool { return places[i] > 0 && got.Busy(int(places[i])-1) }
		return fn(ctx, batch{events: events, busy: busy, contested: !got.Exclusive()})
	})
}

// settleOrSplit halves a batch whose data Postgres rejects until it has the
// culprit alone, and parks that.
func (s *Store) settleOrSplit(ctx context.Context, b batch) (verdicts []grants.Verdict, err error) {
	err = s.untilUnraced(ctx, func(ctx context.Context, t *tx, again bool) error {
		b.contested = b.contested || again
		verdicts, err = t.settle(ctx, b)
		return err
	})
	if !rejectedData(err) {
		return verdicts, err
	}
	if len(b.events) == 1 {
		if b.events[0].Flaw != "" {
			return nil, err
		}
		b.events = []grants.Event{b.events[0]}
		b.events[0].Flaw = rejection(err)
		return s.settleOrSplit(ctx, b)
	}
	half := len(b.events) / 2
	first, err := s.settleOrSplit(ctx, batch{events: b.events[:half], busy: b.busy, contested: true})
	if err != nil {
		return nil, err
	}
	second, err := s.settleOrSplit(ctx, batch{events: b.events[half:], busy: func(i int) bool { return b.busy(half + i) }, contested: true})
	return slices.Concat(first, second), err
}

func rejection(err error) string {
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	return "Postgres would not store the event: " + pgErr.Message
}

// untilUnraced runs a settling transaction again while it loses races. The last
// try runs alone, where there is nobody to lose to.
func (s *Store) untilUnraced(ctx context.Context, fn func(ctx context.Context, t *tx, again bool) error) error {
	for attempt := 0; ; attempt++ {
		opts := txOptions{access: shared}
		if attempt > s.retries {
			opts.access = exclusive
		}
		err := s.pipeline(ctx, opts, func(ctx context.Context, t *tx) error { return fn(ctx, t, attempt > 0) })
		if err == nil {
			s.signalOutbox()
		}
		if !raced(err) || opts.access == exclusive {
			return err
		}
	}
}

// settle reads, decides and queues the writes, which go out with the commit.
func (t *tx) settle(ctx context.Context, b batch) ([]grants.Verdict, error) {
	facts := grants.NewFacts()
	if err := t.readFacts(ctx, b.events, b.busy, facts); err != nil {
		return nil, err
	}
	plan := grants.NewPlan(len(b.events))
	verdicts := plan.Decide(t.rules, facts, b.events, b.busy)
	fresh, changed := sortReceipts(plan)

	// Parking needs a round trip of its own, which the receipts must precede.
	wrote := false
	if b.contested || slices.ContainsFunc(verdicts, isParked) {
		lost, err := t.claimReceipts(ctx, fresh)
		if err != nil {
			return nil, err
		}
		wrote = len(lost) < len(fresh)
		if len(lost) > 0 {
			if plan, verdicts, err = t.decideAgain(ctx, b, facts, plan, lost); err != nil {
				return nil, err
			}
			fresh, changed = sortReceipts(plan)
		}
	} else {
		t.queueReceipts(fresh)
	}
	if err := t.park(ctx, b, verdicts); err != nil {
		return nil, err
	}
	t.queueReceiptChanges(changed)
	t.queueWakeRefunded(plan)
	t.queueBackpack(fresh, plan)
	t.queueSettledChanges(plan)
	t.queueLikes(plan)
	t.queueNames(plan)
	t.queueHoldings(plan)
	if err := t.queueResults(b.events, verdicts); err != nil {
		return nil, err
	}
	t.queueRunOutcomes(b.events, verdicts)
	t.queueStock(plan) // last, so that the one contended row is held only for the commit

	if !wrote && t.queued.Len() == 0 {
		t.queueStandbyWait()
	}
	return verdicts, nil
}

func isParked(v grants.Verdict) bool { return v.Outcome == grants.Parked }

// decideAgain takes in the receipts that other transactions wrote first. Those
// that this one wrote must come out the same, or it has to start over.
func (t *tx) decideAgain(ctx context.Context, b batch, facts *grants.Facts, first *grants.Plan, lost map[grants.Boundary]bool) (*grants.Plan, []grants.Verdict, error) {
	var overtaken []grants.Event
	for i := range b.events {
		if lost[t.rules.Boundary(&b.events[i])] {
			overtaken = append(overtaken, b.events[i])
		}
	}
	if err := t.readFacts(ctx, overtaken, never, facts); err != nil {
		return nil, nil, err
	}
	plan := grants.NewPlan(len(b.events))
	verdicts := plan.Decide(t.rules, facts, b.events, b.busy)
	for boundary, r := range first.Receipts {
		if r.Revision == 0 && !lost[boundary] && !sameReceipt(r, plan.Receipts[boundary]) {
			return nil, nil, errRaced
		}
	}
	for boundary, r := range plan.Receipts {
		if r.Revision == 0 && (lost[boundary] || first.Receipts[boundary] == nil) {
			return nil, nil, errRaced
		}
	}
	return plan, verdicts, nil
}
