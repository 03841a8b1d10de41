package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// MinuteCount is how many events the whole fleet granted in one minute.
type MinuteCount struct {
	Minute time.Time
	Events int64
}

// LastHour returns sixty minutes, of which the last is still running.
func LastHour(ctx context.Context, s *store.Store) (minutes []MinuteCount, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: reportTimeout}, func(t *pg.Tx) error {
		var m MinuteCount
		t.QueueRows(`
			select minute, coalesce(sum(events), 0)::bigint
			from generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), interval '1 minute') minute
			left join (
				select minute, events from grantworker.grant_counts
				union all
				select date_trunc('minute', created_at), results from grantworker.outbox where outcome = 'granted') c using (minute)
			group by 1 order by 1`,
			nil, []any{&m.Minute, &m.Events}, func() error { minutes = append(minutes, m); return nil })
		return nil
	})
	return minutes, err
}
