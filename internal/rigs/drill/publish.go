package drill

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const (
	// maxUnconfirmed bounds the messages on their way to the stream.
	maxUnconfirmed = 1024
	publishEvery   = 10 * time.Millisecond
	// reserve keeps some events back, for faults that take longer than expected.
	reserve = 2 * time.Second
)

// publish spreads the events over the time that the faults take.
func (d *drill) publish(ctx context.Context) error {
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(maxUnconfirmed)
	var credit float64
	for last := time.Now(); d.events.Left() > 0 && backoff.Sleep(ctx, publishEvery); {
		now, share := time.Now(), 1.0
		if finish := d.finish.Load(); finish != 0 {
			passed := now.Sub(last)
			share = float64(passed) / float64(passed+reserve+max(0, time.Unix(0, finish).Sub(now)))
		}
		last, credit = now, credit+share*float64(d.events.Left())
		for credit > 0 && d.events.Left() > 0 && ctx.Err() == nil {
			message := d.events.Take(time.Now())
			credit -= float64(message.Events)
			sending.Go(func() error {
				err := d.nats.publish(ctx, message)
				if err == nil {
					d.confirmed.Add(int64(message.Events))
				}
				return err
			})
		}
	}
	return sending.Wait()
}

// publish sends a message until the stream confirms it, with no message id, so a
// lost confirmation makes one more duplicate.
func (c *cluster) publish(ctx context.Context, message workload.Message) error {
	return await(ctx, "the stream to confirm a message", func(ctx context.Context) error {
		c.publishing.RLock()
		defer c.publishing.RUnlock()
		_, err := c.js.Publish(ctx, message.Subject, message.Body)
		return err
	})
}
