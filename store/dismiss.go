package store

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
)

// MaxCorrectionBytes bounds the payload of a correction.
const MaxCorrectionBytes = 4 << 20

// Dismissals run alone, or a batch that had already looked for the event among
// the dismissed could park or grant a copy of it just afterwards.

// DiscardParked gives up on the selected events for good: later copies of them
// are duplicates. It returns how many it discarded, also after an error.
func (s *Store) DiscardParked(ctx context.Context, filter ParkedFilter, by Operator) (discarded int, err error) {
	if err := by.check(); err != nil {
		return 0, err
	}
	err = s.eachParkedChunk(ctx, filter, func(chunk []ParkedEvent) error {
		var gone []ParkedEvent
		still := filter // an event's reason may have changed since it was listed
		still.IDs = parkedIDs(chunk)
		err := s.transact(ctx, txOptions{access: exclusive}, func(ctx context.Context, t *tx) (err error) {
			gone, err = t.dismiss(ctx, still)
			t.queueActions(by, column(gone, func(p ParkedEvent) Action { return p.action("discard", "discarded") })...)
			return err
		})
		if err == nil {
			discarded += len(gone)
		}
		return err
	})
	return discarded, err
}

func (t *tx) dismiss(ctx context.Context, filter ParkedFilter) (gone []ParkedEvent, err error) {
	var p ParkedEvent
	where, args := filter.where()
	t.queueRows(`
		with gone as (delete from grantworker.parked_events where `+where+` returning *),
		kept as (
			insert into grantworker.dismissed_events
				(digest, parked_id, parked_at, received_at, type, source, business_id, uid, reason, detail, payload)
			select digest, id, parked_at, received_at, type, source, business_id, uid, reason, detail, payload from gone
			on conflict do nothing)
		select `+parkedColumns+` from gone order by id`,
		args, p.fields(), func() error { gone = append(gone, p); return nil })
	err = t.flush(ctx)
	return gone, err
}

// CorrectParked replaces a parked event with payload, which is one event of the
// same type or several as JSON Lines. One transaction dismisses the original
// and settles the correction. A correction that is malformed or in conflict is
// a [RequestError], and leaves the original parked.
func (s *Store) CorrectParked(ctx context.Context, id int64, payload []byte, by Operator) (tally grants.Tally, err error) {
	if err := by.check(); err != nil {
		return nil, err
	}
	// Validation comes before the lock, which holds up every replica.
	original, err := s.ParkedByID(ctx, id)
	if err != nil {
		return nil, err
	}
	events, err := corrections(original, payload)
	if err != nil {
		return nil, err
	}
	var verdicts []grants.Verdict
	err = s.transact(ctx, txOptions{access: exclusive}, func(ctx context.Context, t *tx) (err error) {
		verdicts, err = t.replace(ctx, original, events)
		t.queueActions(by, correctionActions(original, events)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.signalOutbox()
	for i := range events {
		tally.Add(&events[i], &verdicts[i])
	}
	return tally, nil
}

func corrections(original ParkedEvent, payload []byte) ([]grants.Event, error) {
	if len(payload) > MaxCorrectionBytes {
		return nil, RequestError("the correction is larger than 4 MiB; send its events with `publisher send`, and discard the original")
	}
	before := grants.Decode(original.Type, original.Payload)
	events := grants.AppendMessage(nil, original.Type, payload)
	for i := range events {
		switch e := &events[i]; {
		case e.Flaw != "" && len(events) > 1:
			return nil, requestErrorf("event %d of the correction is not a sound %s: %s", i+1, original.Type, e.Flaw)
		case e.Flaw != "":
			return nil, requestErrorf("the correction is not a sound %s: %s", original.Type, e.Flaw)
		case e.Digest() == before.Digest():
			return nil, RequestError("the correction says the same as the parked event; change it, or retry without one")
		}
		events[i].ReceivedAt = original.ReceivedAt
	}
	return events, nil
}

func (t *tx) replace(ctx context.Context, original ParkedEvent, events []grants.Event) ([]grants.Verdict, error) {
	// A person may correct an event back to what was dismissed before. Left
	// dismissed, it would be a duplicate, and both would be lost.
	t.queued.Queue(`delete from grantworker.dismissed_events where digest = any ($1)`,
		column(events, func(e grants.Event) []byte { return digestOf(&e) }))
	gone, err := t.dismiss(ctx, ParkedFilter{IDs: []int64{original.ID}})
	if err != nil {
		return nil, err
	}
	if len(gone) == 0 {
		return nil, notParked(original.ID)
	}
	verdicts, err := t.settle(ctx, batch{events: events, busy: never})
	for _, v := range verdicts {
		if v.Reason == grants.Conflict {
			return nil, requestErrorf("the correction is a conflict, so nothing was changed: %s", v.Detail)
		}
	}
	return verdicts, err
}

// correctionActions put the correction into the story of the original, and of
// any other order or user that it now names.
func correctionActions(original ParkedEvent, events []grants.Event) []Action {
	actions := []Action{original.action("correct", "corrected")}
	for _, e := range events {
		if e.BusinessID() != original.BusinessID || e.UID != original.UID || e.SourceName() != original.Source {
			actions = append(actions, Action{
				Verb: "correct", Source: e.SourceName(), BusinessID: e.BusinessID(), UID: e.UID,
				Summary: fmt.Sprintf("sent %s %s as the correction of parked event %d", e.Type, grants.Quote(e.BusinessID()), original.ID),
			})
		}
	}
	return actions
}
