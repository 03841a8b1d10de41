package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
)

// parking is an event that is to be parked.
type parking struct {
	*grants.Event
	verdict *grants.Verdict
	digest  []byte
}

func parkings(events []grants.Event, verdicts []grants.Verdict) []parking {
	var parked []parking
	for i := range verdicts {
		if isParked(verdicts[i]) {
			parked = append(parked, parking{&events[i], &verdicts[i], digestOf(&events[i])})
		}
	}
	return parked
}

func digestOf(e *grants.Event) []byte {
	digest := e.Digest()
	return digest[:]
}

func (p parking) dueAt() pgtype.Timestamptz {
	// Rounded up, or the event could fall due a fraction of a microsecond early.
	return pgtype.Timestamptz{Time: p.DeliverAt.Add(time.Microsecond - 1), Valid: p.verdict.Reason == grants.Scheduled}
}

// rulesVersion is set for the events that a change of the rules may release.
func (p parking) rulesVersion(rules *grants.Rules) pgtype.Int8 {
	reason := p.verdict.Reason
	return pgtype.Int8{Int64: rules.Version, Valid: reason == grants.UnknownType || reason == grants.UnknownItem || reason == grants.Paused}
}

func (p parking) payload() []byte {
	if p.Payload == nil && p.Flaw == "" {
		return p.AppendJSON(nil)
	}
	return append([]byte{}, p.Payload...) // never NULL
}

// park stores the batch's parked events, and turns those that are stored or
// dismissed already into duplicates.
func (t *tx) park(ctx context.Context, b batch, verdicts []grants.Verdict) error {
	if b.released != nil {
		t.queueUnpark(b, verdicts)
		return nil
	}
	parked := parkings(b.events, verdicts)
	if len(parked) == 0 {
		return nil
	}
	stored := make(map[grants.Digest]bool, len(parked))
	var digest []byte
	// Ids follow the events' order, for their release; rows go in by digest, for the lock order.
	t.queueRows(`
		insert into grantworker.parked_events
			(id, digest, type, source, business_id, uid, reason, detail, payload, received_at, due_at, rules_version)
		select id, digest, type, source, nullif(business_id, ''), nullif(uid, ''), reason, detail, payload, received, due, rules
		from (select nextval('grantworker.parked_events_id_seq') id, * from unnest($1::bytea[], $2::text[], $3::text[], $4::text[],
				$5::text[], $6::text[], $7::text[], $8::bytea[], $9::timestamptz[], $10::timestamptz[], $11::bigint[])
				p (digest, type, source, business_id, uid, reason, detail, payload, received, due, rules)
			where not exists (select from grantworker.dismissed_events d where d.digest = p.digest offset 0)) p
		order by digest on conflict (digest) do nothing returning digest`,
		[]any{
			column(parked, func(p parking) []byte { return p.digest }),
			column(parked, func(p parking) string { return p.Type }),
			column(parked, parking.SourceName),
			column(parked, parking.BusinessID),
			column(parked, func(p parking) string { return p.UID }),
			column(parked, func(p parking) string { return string(p.verdict.Reason) }),
			column(parked, func(p parking) string { return p.verdict.Detail }),
			column(parked, parking.payload),
			column(parked, func(p parking) pgtype.Timestamptz { return nullTime(p.ReceivedAt) }),
			column(parked, parking.dueAt),
			column(parked, func(p parking) pgtype.Int8 { return p.rulesVersion(t.rules) }),
		},
		[]any{&digest}, func() error { stored[grants.Digest(digest)] = true; return nil })
	if err := t.flush(ctx); err != nil {
		return err
	}
	for _, p := range parked {
		if !stored[grants.Digest(p.digest)] {
			p.verdict.AlreadyParked()
		}
	}
	return nil
}

// queueDigestsRead adds to found those of the digests that a table holds.
func (t *tx) queueDigestsRead(table string, digests [][]byte, found map[grants.Digest]bool) {
	if len(digests) == 0 {
		return
	}
	var digest []byte
	t.queueRows(`select digest from grantworker.`+table+` where digest = any ($1)`, []any{digests}, []any{&digest},
		func() error { found[grants.Digest(digest)] = true; return nil })
}

func nullTime(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }
