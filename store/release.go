package store

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// MaxReleaseBytes bounds the payloads that one batch takes from the parked events.
const MaxReleaseBytes = 4 << 20

// Released is where a parked event that is decided again came from.
type Released struct {
	ID       int64
	reason   grants.Reason
	failures int
}

// Release settles up to limit parked events whose time has come or whose rules
// have changed, and returns them. One that stays parked for the same reason has
// the verdict [grants.Waiting]. Replicas may release at once: each takes other
// rows, and those of one that dies are free again immediately.
func (s *Store) Release(ctx context.Context, limit int) ([]grants.Event, []grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{due: limit})
	return done.Events, done.Verdicts, err
}

// pickParked locks and decodes the parked events that the batch selects, and makes them its events.
func (s *Store) pickParked(t *pg.Tx, b *Batch) (released []Released, err error) {
	ids, failures := b.ParkedIDs, map[int64]string{}
	if b.released != nil {
		ids = pg.Column(b.released, func(r Released) int64 { return r.ID })
	}
	for i, failure := range b.Failures {
		failures[ids[i]] = failure
	}
	b.Events = nil
	lines := 0
	pick := func(where string, arg any) {
		var (
			from     Released
			typ      string
			payload  []byte
			received time.Time
		)
		t.QueueRows(`
			select id, reason, failures, type, payload, received_at from (
				select *, sum(length(payload)) over (order by id) - length(payload) earlier
				from (select id, reason, failures, type, payload, received_at from grantworker.parked_events `+where+` for update skip locked) p
			) p where earlier < $2 order by id`,
			[]any{arg, MaxReleaseBytes}, []any{&from.ID, &from.reason, &from.failures, &typ, &payload, pg.OrZero(&received)},
			func() error {
				if b.unreached[from.ID] { // This try does not count, so the pause stays as it was.
					from.failures = max(from.failures-1, 0)
				}
				e := grants.Decode(typ, payload)
				e.ReceivedAt, e.WasParked = received, true
				b.Events, released, lines = append(b.Events, e), append(released, from), lines+mostLines(t.Rules, &e)
				return nil
			})
	}
	if ids != nil {
		pick(`where id = any ($1)`, ids)
	} else { // Two statements, so that neither backlog can starve the other.
		pick(`where due_at <= grantworker.now() order by due_at, id limit $1`, b.due)
		pick(`where rules_version < (select rules_version from grantworker.rules where only_row)
			and (due_at is null or due_at > grantworker.now()) order by rules_version, id limit $1`, b.due)
	}
	if err = t.Flush(); b.Failures != nil {
		b.Failures = pg.Column(released, func(r Released) string { return failures[r.ID] })
	} else if err == nil && b.released == nil && len(released) > 1 && lines > s.pace.lines() {
		err = pg.ErrTooLarge
	}
	return released, err
}

// queueUnpark removes the released events that settled, and updates the rest.
func queueUnpark(t *pg.Tx, done Settled) {
	var settled []int64
	for i, from := range done.Released {
		v := &done.Verdicts[i]
		if v.Outcome != grants.Parked {
			settled = append(settled, from.ID)
			continue
		}
		p := parking{Event: &done.Events[i], verdict: v, earlierFailures: from.failures}
		// An id that was too long when the event was parked is not on its row yet.
		t.Queue(`update grantworker.parked_events set reason = $2, detail = $3, due_at = $4, rules_version = $5, failures = $6,
			business_id = coalesce(business_id, nullif($7, '')) where id = $1`,
			from.ID, string(v.Reason), v.Detail, p.dueAt(t.Now), p.rulesVersion(t.Rules), p.failures(), p.BusinessID())
		if p.Original != nil {
			t.Queue(`update grantworker.parked_events set business_id = nullif($2, ''), uid = nullif($3, ''), payload = $4 where id = $1`,
				from.ID, p.BusinessID(), p.UID, p.payload())
		}
		if v.Reason == from.reason {
			v.Outcome = grants.Waiting // There is nothing new to report.
		}
	}
	t.Queue(`delete from grantworker.parked_events where id = any ($1)`, settled)
}
