package store

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// queueRunOutcomes tallies the events that belong to a publisher run.
func (t *tx) queueRunOutcomes(events []grants.Event, verdicts []grants.Verdict) {
	tallies := map[string]grants.Tally{}
	for i := range events {
		if e, v := &events[i], &verdicts[i]; e.Run != "" && v.Outcome != grants.Waiting && v.Outcome != grants.Duplicate {
			tally := tallies[e.Run]
			tally.Add(e, v)
			tallies[e.Run] = tally
		}
	}
	for run, tally := range tallies {
		for _, c := range tally {
			t.queued.Queue(`insert into grantworker.run_outcomes (run, outcome, reason, events, examples) values ($1, $2, $3, $4, $5)`,
				run, string(c.Outcome), string(c.Reason), c.Events, c.Examples)
		}
	}
}

// RunTally says what became of a publisher run that sent so many events, once
// they are all acked: whatever had no other outcome was a duplicate.
func (s *Store) RunTally(ctx context.Context, run string, sent int64) (tally grants.Tally, err error) {
	err = s.transact(ctx, txOptions{snapshot, longTimeout}, func(ctx context.Context, t *tx) error {
		var c grants.Count
		tally = nil
		t.queueRows(`select outcome, reason, events, examples from grantworker.run_outcomes where run = $1 order by created_at`,
			[]any{run}, []any{&c.Outcome, &c.Reason, &c.Events, &c.Examples},
			func() error { tally.Merge(c); return nil })
		return t.flush(ctx)
	})
	if duplicates := sent - tally.Total(); duplicates > 0 {
		tally.Merge(grants.Count{Outcome: grants.Duplicate, Events: duplicates})
	}
	return tally, err
}

// ForgetRuns deletes the tallies of publisher runs that are older than age.
func (s *Store) ForgetRuns(ctx context.Context, age time.Duration) error {
	return s.transact(ctx, txOptions{unruled, time.Minute}, func(ctx context.Context, t *tx) error {
		_, err := t.Exec(ctx, `delete from grantworker.run_outcomes where created_at < now() - $1::interval`, age)
		return err
	})
}
