package store

import (
	"context"
	"time"
)

// countTaken goes on a statement whose "taken" are outbox rows that it deletes.
// So every grant is counted once, and settling pays nothing for it.
const countTaken = `counted as (
	insert into grantworker.grant_counts as c (minute, backend, events)
	select date_trunc('minute', created_at), pg_backend_pid(), sum(results) from taken
	where outcome = 'granted' and created_at >= now() - interval '2 hours' group by 1
	on conflict (minute, backend) do update set events = c.events + excluded.events),
pruned as (
	delete from grantworker.grant_counts where ctid = any (array(
		select ctid from grantworker.grant_counts where minute < now() - interval '3 hours' for update skip locked)))`

// MinuteCount is how many events the whole fleet granted in one minute.
type MinuteCount struct {
	Minute time.Time
	Events int64
}

// LastHour returns sixty minutes, of which the last is still running.
func (s *Store) LastHour(ctx context.Context) (minutes []MinuteCount, err error) {
	err = s.pipeline(ctx, txOptions{snapshot, reportTimeout}, func(_ context.Context, t *tx) error {
		var m MinuteCount
		t.queueRows(`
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
