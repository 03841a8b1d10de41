package store

import (
	"context"
	"time"
)

// RecordTrim notes that a lane's events up to a sequence are about to be removed,
// all of them acked. Sequences start again in a stream that is made anew, so the
// time of its creation is part of the record.
func (s *Store) RecordTrim(ctx context.Context, streamCreated time.Time, lane string, upTo uint64) error {
	return s.pipeline(ctx, txOptions{access: unruled}, func(_ context.Context, t *tx) error {
		t.queued.Queue(`
			insert into grantworker.stream_trims as t (stream_created, lane, up_to) values ($1, $2, $3)
			on conflict (stream_created, lane) do update set up_to = greatest(t.up_to, excluded.up_to), trimmed_at = now()`,
			streamCreated, lane, upTo)
		return nil
	})
}
