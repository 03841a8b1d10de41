package admin

import (
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// chunkEvents is how many events an operator's transaction takes, so that live
// events never wait long behind one.
const chunkEvents = 500

// RetryParked decides the selected events again, under today's rules. Those
// whose cause is still there stay parked, and are tallied as such. After an
// error the tally says what was done before it.
func RetryParked(ctx context.Context, s *store.Store, filter report.ParkedFilter, by action.Operator) (grants.Tally, error) {
	if err := by.Check(); err != nil {
		return nil, err
	}
	return releaseSelected(ctx, s, filter, &by)
}

// releaseSelected decides the events again, and records that as a retry unless by is nil.
func releaseSelected(ctx context.Context, s *store.Store, filter report.ParkedFilter, by *action.Operator) (tally grants.Tally, err error) {
	err = eachParkedChunk(ctx, s, filter, func(chunk []report.ParkedEvent) error {
		missed, err := release(ctx, s, chunk, false, by, &tally)
		if err == nil && len(missed) > 0 {
			// A worker or another retry had these. Running alone waits for it, and takes what it left parked.
			_, err = release(ctx, s, missed, true, by, &tally)
		}
		return err
	})
	return tally, err
}

// release decides those of the events that nobody else holds, and returns the others.
func release(ctx context.Context, s *store.Store, events []report.ParkedEvent, alone bool, by *action.Operator, tally *grants.Tally) (missed []report.ParkedEvent, err error) {
	those := func(done store.Settled, taken bool) []report.ParkedEvent {
		ids := pg.Set(pg.Column(done.Released, func(r store.Released) int64 { return r.ID }))
		return slices.DeleteFunc(slices.Clone(events), func(p report.ParkedEvent) bool { return ids[p.ID] != taken })
	}
	b := store.Batch{ParkedIDs: parkedIDs(events), Alone: alone}
	if by != nil {
		b.After = func(t *pg.Tx, done store.Settled) error {
			action.Queue(t, *by, pg.Column(those(done, true), func(p report.ParkedEvent) action.Record { return actionOn(p, "retry", "retried") })...)
			return nil
		}
	}
	done, err := s.SettleBatch(ctx, b)
	if err != nil {
		return nil, err
	}
	for i, v := range done.Verdicts {
		if v.Outcome == grants.Waiting {
			v.Outcome = grants.Parked
		}
		tally.Add(&done.Events[i], &v)
	}
	return those(done, false), nil
}

// eachParkedChunk goes once through the events that are parked when it starts,
// in chunks that fit one release. It does nothing if one of filter.IDs is missing.
func eachParkedChunk(ctx context.Context, s *store.Store, filter report.ParkedFilter, fn func([]report.ParkedEvent) error) error {
	if err := checkParked(ctx, s, filter.IDs); err != nil {
		return err
	}
	counts, err := report.CountParked(ctx, s, filter)
	if err != nil || len(counts) == 0 {
		return err
	}
	filter.Through = slices.Max(pg.Column(counts, func(c report.ParkedSummary) int64 { return c.LastID }))
	for after := int64(0); ; {
		page, err := report.ListParked(ctx, s, filter, after, chunkEvents)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		n := 0
		for size := 0; n < len(page.Events) && size < store.MaxReleaseBytes; n++ {
			size += page.Events[n].Size
		}
		if err := fn(page.Events[:n]); err != nil {
			return err
		}
		after = page.Events[n-1].ID
	}
}

func checkParked(ctx context.Context, s *store.Store, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	return s.DB.Read(ctx, func(t *pg.Tx) error {
		var id int64
		t.QueueRows(`select w from unnest($1::bigint[]) w where not exists (select from grantworker.parked_events where id = w) limit 1`,
			[]any{ids}, []any{&id}, func() error { return report.NotParked(id) })
		return nil
	})
}

func parkedIDs(events []report.ParkedEvent) []int64 {
	return pg.Column(events, func(p report.ParkedEvent) int64 { return p.ID })
}

func actionOn(p report.ParkedEvent, verb, past string) action.Record {
	return action.Record{Verb: verb, Summary: action.OnParked(past, p.ID), Source: p.Source, BusinessID: p.BusinessID, UID: p.UID}
}
