package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Trimming is what the workers have recorded of a stream. A time is zero if there is none.
type Trimming struct {
	// UpTo is the highest sequence that was trimmed.
	UpTo uint64
	// CompleteSince is a time after which nothing was trimmed, and ShortUntil is a
	// replay window later.
	CompleteSince, ShortUntil time.Time
	// BehindSince is when the database was found to lack events that were acked.
	BehindSince time.Time
}

// ReadTrimming reads the records of the stream that was created at that time.
func ReadTrimming(ctx context.Context, s *store.Store, streamCreated time.Time) (r Trimming, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`
			select coalesce(max(up_to), 0), max(complete_since), max(short_until),
				(select min(behind_since) from grantworker.lane_marks where stream_created = $1)
			from grantworker.stream_trims where stream_created = $1`,
			[]any{streamCreated}, []any{&r.UpTo, pg.OrZero(&r.CompleteSince), pg.OrZero(&r.ShortUntil), pg.OrZero(&r.BehindSince)}, nil)
		return nil
	})
	return r, err
}
