package store

import (
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// parking is an event that is to be parked.
type parking struct {
	*grants.Event
	verdict         *grants.Verdict
	digests         [][]byte
	earlierFailures int
}

// DigestsOf are those under which the tables of parked and dismissed events may hold an event.
func DigestsOf(e *grants.Event) [][]byte {
	digests := e.Digests()
	return [][]byte{digests[0][:], digests[1][:]}
}

func (p parking) failures() int {
	if p.verdict.Reason != grants.Failed && p.verdict.Reason != grants.Early {
		return 0
	}
	return p.earlierFailures + 1
}

// dueAt is set for a scheduled event, and for a failed or waiting one, whose pause doubles
// up to about four minutes.
func (p parking) dueAt(now time.Time) pgtype.Timestamptz {
	if p.verdict.Reason == grants.Early && p.earlierFailures == 0 {
		return pg.Time(now) // What it waits for may be in this very batch, or in one beside it.
	}
	if p.failures() > 0 {
		return pg.Time(now.Add(time.Second << min(p.earlierFailures, 8)))
	}
	// Rounded up, or the event could fall due a fraction of a microsecond early.
	return pgtype.Timestamptz{Time: p.verdict.DueAt.Add(time.Microsecond - 1), Valid: p.verdict.Reason == grants.Scheduled}
}

// rulesVersion is set for the events that a change of the rules may release.
func (p parking) rulesVersion(rules *catalog.Rules) pgtype.Int8 {
	released := slices.Contains([]grants.Reason{grants.UnknownType, grants.UnknownItem, grants.Ambiguous, grants.Paused}, p.verdict.Reason)
	return pgtype.Int8{Int64: rules.Version, Valid: released}
}

func (p parking) payload() []byte {
	if p.Payload == nil && p.Flaw == "" {
		return p.AppendJSON(nil)
	}
	return append([]byte{}, p.Payload...) // never NULL
}

// newlyParked returns the events that are to be parked, and turns those that are
// parked or dismissed already into duplicates.
func newlyParked(t *pg.Tx, events []grants.Event, verdicts []grants.Verdict) ([]parking, error) {
	var parked []parking
	for i := range verdicts {
		if verdicts[i].Outcome == grants.Parked && !events[i].ByOperator {
			parked = append(parked, parking{Event: &events[i], verdict: &verdicts[i], digests: DigestsOf(&events[i])})
		}
	}
	digests, known := slices.Concat(pg.Column(parked, func(p parking) [][]byte { return p.digests })...), map[grants.Digest]bool{}
	queueDigestsRead(t, "parked_events", digests, known)
	queueDigestsRead(t, "dismissed_events", digests, known)
	err := t.Flush()
	for _, p := range parked {
		if known[grants.Digest(p.digests[0])] || known[grants.Digest(p.digests[1])] {
			p.verdict.AlreadyParked()
		}
	}
	return slices.DeleteFunc(parked, func(p parking) bool { return p.verdict.Outcome != grants.Parked }), err
}

// queueParking stores the events that were parked. If another transaction stores a
// copy first, the unique digest fails this one.
func queueParking(t *pg.Tx, done Settled) error {
	if done.Released != nil {
		queueUnpark(t, done)
		return nil
	}
	parked, err := newlyParked(t, done.Events, done.Verdicts)
	if err != nil || len(parked) == 0 {
		return err
	}
	// Ids follow the events' order, for their release; rows go in by digest, for the lock order.
	t.Queue(`
		insert into grantworker.parked_events
			(id, digest, type, source, business_id, uid, reason, detail, payload, received_at, due_at, rules_version, failures)
		select id, digest, type, source, nullif(business_id, ''), nullif(uid, ''), reason, detail, payload, received, due, rules, (reason in ('failed', 'waiting'))::integer
		from (select nextval('grantworker.parked_events_id_seq') id, * from unnest($1::bytea[], $2::text[], $3::text[], $4::text[],
				$5::text[], $6::text[], $7::text[], $8::bytea[], $9::timestamptz[], $10::timestamptz[], $11::bigint[])
				p (digest, type, source, business_id, uid, reason, detail, payload, received, due, rules)) p
		order by digest`,
		pg.Column(parked, func(p parking) []byte { return new(p.ParkedDigest(p.verdict.Reason))[:] }),
		pg.Column(parked, func(p parking) string { return p.Type }),
		pg.Column(parked, parking.SourceName),
		pg.Column(parked, parking.BusinessID),
		pg.Column(parked, func(p parking) string { return p.UID }),
		pg.Column(parked, func(p parking) string { return string(p.verdict.Reason) }),
		pg.Column(parked, func(p parking) string { return p.verdict.Detail }),
		pg.Column(parked, parking.payload),
		pg.Column(parked, func(p parking) pgtype.Timestamptz { return pg.Time(p.ReceivedAt) }),
		pg.Column(parked, func(p parking) pgtype.Timestamptz { return p.dueAt(t.Now) }),
		pg.Column(parked, func(p parking) pgtype.Int8 { return p.rulesVersion(t.Rules) }))
	return nil
}

// queueOutdatedRead finds the events that are sound today, but were parked as malformed
// under the first release's rules. They stay parked or dismissed, since a person may
// have granted them under another id.
func queueOutdatedRead(t *pg.Tx, events []grants.Event) map[grants.Digest]bool {
	var digests [][]byte
	for i := range events {
		if e := &events[i]; !e.WasParked && e.FormerlyMalformed() {
			digests = append(digests, new(e.PayloadDigest())[:])
		}
	}
	found := map[grants.Digest]bool{}
	queueDigestsRead(t, "parked_events", digests, found)
	queueDigestsRead(t, "dismissed_events", digests, found)
	return found
}

// queueBlockedRead adds to found the reversals that are parked as blocked.
func queueBlockedRead(t *pg.Tx, events []grants.Event, found map[grants.Digest]bool) {
	var digests [][]byte
	for i := range events {
		if e := &events[i]; e.Type == grants.TypeReversal && !e.WasParked {
			digests = append(digests, new(e.Digest())[:])
		}
	}
	// A plain condition on the reason would let the planner scan that column's index.
	queueDigestsRead(t, "parked_events", digests, found, `array_position('{blocked}', reason) is not null`)
}

// queueDigestsRead adds to found those of the digests that a table holds.
func queueDigestsRead(t *pg.Tx, table string, digests [][]byte, found map[grants.Digest]bool, conditions ...string) {
	if len(digests) == 0 {
		return
	}
	var digest []byte
	t.QueueRows(`select digest from grantworker.`+table+` where `+strings.Join(append(conditions, `digest = any ($1)`), " and "), []any{digests}, []any{&digest},
		func() error { found[grants.Digest(digest)] = true; return nil })
}
