package report

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// RunTally says what became of a publisher run that sent so many events, once
// they are all acked: whatever had no other outcome was a duplicate.
func RunTally(ctx context.Context, s *store.Store, run string, sent int64) (tally grants.Tally, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		var c grants.Count
		t.QueueRows(`select outcome, reason, events, examples from grantworker.run_outcomes where run = $1 order by created_at`,
			[]any{run}, []any{&c.Outcome, &c.Reason, &c.Events, &c.Examples},
			func() error { tally.Merge(c); return nil })
		return nil
	})
	if duplicates := sent - tally.Total(); duplicates > 0 {
		tally.Merge(grants.Count{Outcome: grants.Duplicate, Events: duplicates})
	}
	return tally, err
}
