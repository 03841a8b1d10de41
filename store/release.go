package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
)

// parkedRow is where a released event came from.
type parkedRow struct {
	id     int64
	reason grants.Reason
}

// releaseBytes bounds the payloads of one release.
const releaseBytes = 4 << 20

// Release settles up to limit parked events whose time has come or whose rules
// have changed, and returns them. One that stays parked for the same reason has
// the verdict [grants.Waiting]. Replicas may release at once: each takes other
// rows, and those of one that dies are free again immediately.
func (s *Store) Release(ctx context.Context, limit int) ([]grants.Event, []grants.Verdict, error) {
	return s.release(ctx, func(t *tx, b *batch) {
		// Two statements, so that neither backlog can starve the other.
		t.queuePick(b, `where due_at <= now() order by due_at, id limit $1`, limit)
		t.queuePick(b, `where rules_version < (select version from grantworker.rules where only_row)
			and (due_at is null or due_at > now()) order by rules_version, id limit $1`, limit)
	})
}

// release settles the parked events that pick queues. If Postgres rejects their
// data, it settles them one by one, and the culprit stays parked as malformed.
func (s *Store) release(ctx context.Context, pick func(*tx, *batch)) ([]grants.Event, []grants.Verdict, error) {
	b, verdicts, err := s.tryRelease(ctx, pick, "")
	if !rejectedData(err) {
		return b.events, verdicts, err
	}
	var events []grants.Event
	verdicts = nil
	for _, row := range b.released {
		pickOne := func(t *tx, b *batch) { t.queuePick(b, `where id = $1`, row.id) }
		one, verdict, err := s.tryRelease(ctx, pickOne, "")
		if rejectedData(err) {
			one, verdict, err = s.tryRelease(ctx, pickOne, rejection(err))
		}
		if err != nil {
			return events, verdicts, err
		}
		events, verdicts = append(events, one.events...), append(verdicts, verdict...)
	}
	return events, verdicts, nil
}

func (s *Store) tryRelease(ctx context.Context, pick func(*tx, *batch), flaw string) (b batch, verdicts []grants.Verdict, err error) {
	err = s.untilUnraced(ctx, func(ctx context.Context, t *tx, _ bool) error {
		b, verdicts = batch{busy: never, contested: true}, nil
		pick(t, &b)
		if err := t.flush(ctx); err != nil || len(b.events) == 0 {
			return err
		}
		if flaw != "" {
			b.events[0].Flaw = flaw
		}
		// The row locks already make this work ours, and a delivery must not be
		// late for a dead replica's lease. So busy keys are not waited for; the
		// free ones are taken, until the commit, to keep others off.
		return s.lockFree(ctx, t.rules, b.events, func(ctx context.Context, _ batch) (err error) {
			verdicts, err = t.settle(ctx, b)
			return err
		})
	})
	return b, verdicts, err
}

// queuePick locks the parked events that a WHERE clause with one parameter
// selects, and adds them to the batch.
func (t *tx) queuePick(b *batch, where string, arg any) {
	var (
		id          int64
		reason, typ string
		payload     []byte
		received    pgtype.Timestamptz
	)
	t.queueRows(`
		select id, reason, type, payload, received_at from (
			select *, sum(length(payload)) over (order by id) - length(payload) before
			from (select id, reason, type, payload, received_at from grantworker.parked_events `+where+` for update skip locked) p
		) p where before < $2 order by id`,
		[]any{arg, releaseBytes}, []any{&id, &reason, &typ, &payload, &received},
		func() error {
			e := grants.Decode(typ, payload)
			e.ReceivedAt = received.Time
			b.events, b.released = append(b.events, e), append(b.released, parkedRow{id, grants.Reason(reason)})
			return nil
		})
}

// queueUnpark removes the released events that settled, and updates the rest.
func (t *tx) queueUnpark(b batch, verdicts []grants.Verdict) {
	var settled []int64
	for i, row := range b.released {
		v := &verdicts[i]
		if !isParked(*v) {
			settled = append(settled, row.id)
			continue
		}
		p := parking{Event: &b.events[i], verdict: v}
		t.queued.Queue(`update grantworker.parked_events set reason = $2, detail = $3, due_at = $4, rules_version = $5 where id = $1`,
			row.id, string(v.Reason), v.Detail, p.dueAt(), p.rulesVersion(t.rules))
		if v.Reason == row.reason {
			v.Outcome = grants.Waiting // nothing new to report
		}
	}
	t.queued.Queue(`delete from grantworker.parked_events where id = any ($1)`, settled)
}
