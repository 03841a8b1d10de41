package publisher

import (
	"context"
	"errors"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/grants"
)

// batchEvents is how many events one query covers.
const batchEvents = 2000

func (j *job) preview(ctx context.Context, events feed) error {
	debug.SetGCPercent(60) // a preview makes more garbage than reading does
	var decided atomic.Int64
	defer showProgress(j.env, "Previewed", j.total, decided.Load)()
	preview := j.store.NewPreview(batchEvents)
	return inBatches(ctx, events, func(ctx context.Context, batch []grants.Event) error {
		verdicts, err := preview.Decide(ctx, batch)
		if err != nil {
			return err
		}
		for i := range verdicts {
			j.report.Outcomes.Add(&batch[i], &verdicts[i])
		}
		if first := int(decided.Load()); j.recurs != nil {
			preview.Prune(verdicts, func(i int) bool { return j.recurs(first + i) })
		}
		decided.Add(int64(len(batch)))
		if j.report.Campaign != nil {
			return j.report.Campaign.countUnseen(ctx, j.store, batch)
		}
		return nil
	})
}

// inBatches decodes events as a worker would, and hands them to use in order.
// The next batch is decoded while use waits for Postgres.
func inBatches(outer context.Context, events feed, use func(context.Context, []grants.Event) error) error {
	group, ctx := errgroup.WithContext(outer)
	full, empty := make(chan []grants.Event), make(chan []grants.Event, 2)
	empty <- nil
	group.Go(func() error {
		for batch := range full {
			if err := use(ctx, batch); err != nil {
				return err
			}
			empty <- batch[:0]
		}
		return nil
	})
	group.Go(func() error {
		defer close(full)
		var batch []grants.Event
		hand := func() error {
			select {
			case full <- batch:
				batch = <-empty
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		err := events(func(raw rawEvent) error {
			if batch = raw.appendEvents(batch); len(batch) < batchEvents {
				return nil
			}
			return hand()
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		return hand()
	})
	err := group.Wait()
	if err != nil && outer.Err() != nil {
		return errors.New("interrupted; nothing was changed")
	}
	return err
}
