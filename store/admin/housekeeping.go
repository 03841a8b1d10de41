package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// Trim is the removal of a lane's events up to a sequence, all of them acked.
type Trim struct {
	// StreamCreated is needed because sequences start again in a stream that is made anew.
	StreamCreated time.Time
	Lane          string
	UpTo          uint64
	// Newest is a time that none of the events is later than.
	Newest time.Time
	// Window is how long events are meant to stay.
	Window time.Duration
}

// RecordTrim notes a trim that is about to happen.
func RecordTrim(ctx context.Context, s *store.Store, trim Trim) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked}, func(t *pg.Tx) error {
		t.Queue(`
			insert into grantworker.stream_trims as t (stream_created, lane, up_to, complete_since, short_until) values ($1, $2, $3, $4, $5)
			on conflict (stream_created, lane) do update set up_to = greatest(t.up_to, excluded.up_to), trimmed_at = now(),
				complete_since = greatest(t.complete_since, excluded.complete_since),
				short_until = greatest(t.complete_since, excluded.complete_since) + (excluded.short_until - excluded.complete_since)`,
			trim.StreamCreated, trim.Lane, trim.UpTo, trim.Newest, trim.Newest.Add(trim.Window))
		return nil
	})
}

// AcceptGaps records that an operator has answered for spans that are gone from a stream.
func AcceptGaps(ctx context.Context, s *store.Store, streamCreated time.Time, spans []report.Span, by action.Operator) error {
	if err := by.Check(); err != nil {
		return err
	}
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.Queue(`insert into grantworker.accepted_gaps select $1, unnest($2::bigint[]), unnest($3::bigint[]) on conflict do nothing`,
			streamCreated, pg.Column(spans, func(s report.Span) uint64 { return s.First }), pg.Column(spans, func(s report.Span) uint64 { return s.Last }))
		action.Queue(t, by, action.Record{Verb: "accept", Summary: fmt.Sprintf("accepted the stream's gaps, %d in all", len(spans))})
		return nil
	})
}

// ForgetRuns deletes the tallies of publisher runs that are older than age.
func ForgetRuns(ctx context.Context, s *store.Store, age time.Duration) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked, Timeout: time.Minute}, func(t *pg.Tx) error {
		t.Queue(`delete from grantworker.run_outcomes where created_at < now() - $1::interval`, age)
		return nil
	})
}
