package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/backoff"
)

// watchEvery is how long a running lane may take to notice an adoption, another
// database or another stream.
const watchEvery = time.Second

// bind returns nil once the database and the stream are bound to each other. Nothing
// is consumed, relayed or trimmed before that.
func (c *Consumer) bind(ctx context.Context, stream jetstream.Stream) error {
	if err := c.awaitSchema(ctx); err != nil {
		return err
	}
	// After a failover, workers that have lost the old primary need a moment to stop.
	deadline := time.Now().Add(2*watchEvery + 3*c.opts.Timeout)
	for {
		err := c.bindOnce(ctx, stream)
		if !errors.Is(err, binding.ErrInUse) || time.Now().After(deadline) {
			return err
		}
		if !backoff.Sleep(ctx, watchEvery/4) {
			return ctx.Err()
		}
	}
}

func (c *Consumer) bindOnce(ctx context.Context, stream jetstream.Stream) error {
	err := c.pair.Bind(ctx, stream)
	if errors.As(err, new(binding.NATSError)) {
		return natsError{err}
	}
	return err
}

// whenBound runs a task that needs the binding but reads no lane.
func (c *Consumer) whenBound(ctx context.Context, run func() error) error {
	stream, err := c.declareEvents(ctx)
	if err == nil {
		err = c.bind(ctx, stream)
	}
	if err != nil {
		return err
	}
	return run()
}

// errRebinding hides the cause from [fatal], which leaves the last word to the next start.
var errRebinding = errors.New("the stream's binding has changed")

// watch returns when ctx ends, or with a reason for the lane to stop fetching. A
// failure of NATS is none, since the lane's pulls notice that themselves.
func (l *lane) watch(ctx context.Context) error {
	for backoff.Sleep(ctx, watchEvery) {
		stream, err := l.lookUp(ctx, l.js.Stream, l.opts.Namespace.Stream())
		if err != nil {
			continue
		}
		if !l.acks.confirm(stream) {
			return errReplaced
		}
		switch err := l.bindOnce(ctx, stream); {
		case errors.Is(err, binding.ErrMismatch):
			return errRebinding
		case err != nil && serverOf(err) == Postgres && ctx.Err() == nil:
			return err
		}
	}
	return nil
}
