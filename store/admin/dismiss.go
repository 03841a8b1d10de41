package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// MaxCorrectionBytes bounds the payload of a correction.
const MaxCorrectionBytes = 4 << 20

// DiscardParked gives up on the selected events for good: later copies of them
// are duplicates. It returns how many it discarded, also after an error.
func DiscardParked(ctx context.Context, s *store.Store, filter report.ParkedFilter, by action.Operator) (discarded int, err error) {
	if err := by.Check(); err != nil {
		return 0, err
	}
	err = eachParkedChunk(ctx, s, filter, func(chunk []report.ParkedEvent) error {
		var gone []report.ParkedEvent
		still := filter // an event's reason may have changed since it was listed
		still.IDs = parkedIDs(chunk)
		err := s.DB.Run(ctx, pg.Options{Access: pg.Exclusive}, func(t *pg.Tx) (err error) {
			gone, err = dismiss(t, still)
			action.Queue(t, by, pg.Column(gone, func(p report.ParkedEvent) action.Record { return actionOn(p, "discard", "discarded") })...)
			return err
		})
		if err == nil {
			discarded += len(gone)
		}
		return err
	})
	return discarded, err
}

// dismiss moves the selected events from the parked to the dismissed. The transaction must be
// exclusive, or a batch that had already looked among the dismissed could park or grant a copy just afterwards.
func dismiss(t *pg.Tx, filter report.ParkedFilter) (gone []report.ParkedEvent, err error) {
	report.QueueParked(t, filter, &gone)
	if err := t.Flush(); err != nil {
		return nil, err
	}
	// A refund that was parked for lack of a source has written a purchase's receipt, which would later
	// refuse a purchase that nobody refunded. So that entry is deleted, if only parked refunds wrote to it.
	t.Queue(`
		delete from grantworker.ledger where ctid = any (array(
			select unnest(array(select ctid from grantworker.ledger where source = $2 and business_id = p.business_id))
			from grantworker.parked_events p, lateral (
				select asked, imported, last_line from grantworker.ledger
				where source = $2 and business_id = p.business_id and line = 0 offset 0) l
			where p.id = any ($1) and (p.type, p.source, p.reason) = ('refund', 'purchase', 'conflict') and l.asked = '' and not l.imported
				and starts_with(p.detail, $3) and l.last_line <= (select count(*) from (
					select type, detail from grantworker.parked_events where business_id = p.business_id offset 0) same
					where type = 'refund' and starts_with(detail, $3))))`,
		parkedIDs(gone), grants.SourcePurchase, decide.NoSuchPurchase)
	t.Queue(`
		with gone as (delete from grantworker.parked_events where id = any ($1) returning *)
		insert into grantworker.dismissed_events
			(digest, parked_id, parked_at, received_at, type, source, business_id, uid, reason, detail, payload)
		select digest, id, parked_at, received_at, type, source, business_id, uid, reason, detail, payload from gone
		on conflict do nothing`, parkedIDs(gone))
	return gone, nil
}

// CorrectParked replaces a parked event with payload, which is one event of the
// same type or several as JSON Lines. One transaction dismisses the original
// and settles the correction. A correction that is malformed or in conflict is
// a [store.RequestError], and leaves the original parked.
func CorrectParked(ctx context.Context, s *store.Store, id int64, payload []byte, by action.Operator) (tally grants.Tally, err error) {
	if err := by.Check(); err != nil {
		return nil, err
	}
	// Validation comes before the lock, which holds up every replica.
	original, err := report.ParkedByID(ctx, s, id)
	if err != nil {
		return nil, err
	}
	events, err := corrections(original, payload)
	if err != nil {
		return nil, err
	}
	done, err := s.SettleBatch(ctx, store.Batch{
		Events: events, Alone: true,
		Before: func(t *pg.Tx) error { return dismissOriginal(t, id, events) },
		After: func(t *pg.Tx, done store.Settled) error {
			for _, v := range done.Verdicts {
				if v.Reason == grants.Conflict {
					return store.RequestErrorf("the correction is a conflict, so nothing was changed: %s", v.Detail)
				} else if v.Reason == grants.Malformed {
					return store.RequestErrorf("the correction is malformed, so nothing was changed: %s", v.Detail)
				}
			}
			action.Queue(t, by, correctionActions(original, done.Events)...)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	for i := range events {
		tally.Add(&events[i], &done.Verdicts[i])
	}
	return tally, nil
}

func dismissOriginal(t *pg.Tx, id int64, corrections []grants.Event) error {
	gone, err := dismiss(t, report.ParkedFilter{IDs: []int64{id}})
	if err == nil && len(gone) == 0 {
		return report.NotParked(id)
	}
	// A correction may have the digest of what was dismissed, now or before. Left
	// dismissed, it would be a duplicate, and both would be lost.
	t.Queue(`delete from grantworker.dismissed_events where digest = any ($1)`,
		slices.Concat(pg.Column(corrections, func(e grants.Event) [][]byte { return store.DigestsOf(&e) })...))
	return err
}

func corrections(original report.ParkedEvent, payload []byte) ([]grants.Event, error) {
	if len(payload) > MaxCorrectionBytes {
		return nil, store.RequestError("the correction is larger than 4 MiB; send its events with `publisher send`, and discard the original")
	}
	before := grants.Decode(original.Type, original.Payload)
	events := grants.AppendMessage(nil, original.Type, payload)
	for i := range events {
		e := &events[i]
		switch err := e.Validate(); {
		case err != nil && len(events) > 1:
			return nil, store.RequestErrorf("event %d of the correction is not a sound %s: %s", i+1, original.Type, err)
		case err != nil:
			return nil, store.RequestErrorf("the correction is not a sound %s: %s", original.Type, err)
		case e.ParkedDigest(original.Reason) == before.ParkedDigest(original.Reason) && e.Source == before.Source:
			return nil, store.RequestError("the correction says the same as the parked event; change it, or retry without one")
		}
		events[i].ReceivedAt = original.ReceivedAt
	}
	return events, nil
}

// correctionActions put the correction into the story of the original, and of
// any other order or user that it now names.
func correctionActions(original report.ParkedEvent, events []grants.Event) []action.Record {
	actions := []action.Record{actionOn(original, "correct", "corrected")}
	for _, e := range events {
		if e.BusinessID() != original.BusinessID || e.UID != original.UID || e.SourceName() != original.Source {
			actions = append(actions, action.Record{
				Verb: "correct", Source: e.SourceName(), BusinessID: e.BusinessID(), UID: e.UID,
				Summary: fmt.Sprintf("sent %s %s as the correction of parked event %d", e.Type, grants.Quote(e.BusinessID()), original.ID),
			})
		}
	}
	return actions
}
