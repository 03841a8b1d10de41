package admin

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// mergedAtOnce keeps each transaction of a merge short.
const mergedAtOnce = 10_000

// MergeFlows adds the figures that each transaction has noted to the totals that reports read. That keeps reports
// quick and the notes few, and changes no figure. Any number of replicas may call it.
func MergeFlows(ctx context.Context, s *store.Store) (err error) {
	for more := true; more && err == nil; {
		err = s.DB.Run(ctx, pg.Options{Access: pg.Unlocked, Timeout: time.Minute}, func(t *pg.Tx) error {
			t.QueueIndexPlans()
			t.QueueRows(`select grantworker.merge_flows($1)`, []any{mergedAtOnce}, []any{&more}, nil)
			return nil
		})
	}
	return err
}
