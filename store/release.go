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
	ID     int64
	reason grants.Reason
}

// Release settles up to limit parked events whose time has come or whose rules
// have changed, and returns them. One that stays parked for the same reason has
// the verdict [grants.Waiting]. Replicas may release at once: each takes other
// rows, and those of one that dies are free again immediately.
func (s *Store) Release(ctx context.Context, limit int) ([]grants.Event, []grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{due: limit})
	return done.Events, done.Verdicts, err
}

// pickParked locks and decodes the parked events that have the ids, or else those that are due.
func pickParked(t *pg.Tx, ids []int64, due int) (events []grants.Event, released []Released, err error) {
	pick := func(where string, arg any) {
		var (
			from     Released
			typ      string
			payload  []byte
			received time.Time
		)
		t.QueueRows(`
			select id, reason, type, payload, received_at from (
				select *, sum(length(payload)) over (order by id) - length(payload) earlier
				from (select id, reason, type, payload, received_at from grantworker.parked_events `+where+` for update skip locked) p
			) p where earlier < $2 order by id`,
			[]any{arg, MaxReleaseBytes}, []any{&from.ID, &from.reason, &typ, &payload, pg.OrZero(&received)},
			func() error {
				e := grants.Decode(typ, payload)
				e.ReceivedAt = received
				events, released = append(events, e), append(released, from)
				return nil
			})
	}
	if ids != nil {
		pick(`where id = any ($1)`, ids)
	} else { // Two statements, so that neither backlog can starve the other.
		pick(`where due_at <= now() order by due_at, id limit $1`, due)
		pick(`where rules_version < (select rules_version from grantworker.rules where only_row)
			and (due_at is null or due_at > now()) order by rules_version, id limit $1`, due)
	}
	err = t.Flush()
	return events, released, err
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
		p := parking{Event: &done.Events[i], verdict: v}
		t.Queue(`update grantworker.parked_events set reason = $2, detail = $3, due_at = $4, rules_version = $5 where id = $1`,
			from.ID, string(v.Reason), v.Detail, p.dueAt(), p.rulesVersion(t.Rules))
		if v.Reason == from.reason {
			v.Outcome = grants.Waiting // There is nothing new to report.
		}
	}
	t.Queue(`delete from grantworker.parked_events where id = any ($1)`, settled)
}
