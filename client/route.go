package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
)

const retryPause = 500 * time.Millisecond

var errUnsafeConsumer = errors.New("delete it, and the listener will create one that fits")

// route is one handler and the durable consumer that feeds it.
type route struct {
	*Listener
	consumerName string
	subject      string
	handler      Handler
	failures     failures
}

// run feeds the handler until ctx ends. It looks the consumer up again whenever a pull comes back
// empty, since a stalled pull and a deleted consumer can both look like that.
func (r *route) run(ctx context.Context) error {
	for waiting := false; ; backoff.Sleep(ctx, retryPause) {
		consumer, err := r.findConsumer(ctx)
		if err == nil {
			waiting = false
			err = r.pull(ctx, consumer)
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The caller asked to stop.
		case errors.Is(err, ErrPermission), errors.Is(err, errUnsafeConsumer):
			return err
		case r.client.conn.IsClosed():
			return nats.ErrConnectionClosed
		case !waiting:
			waiting = true
			r.opts.Logger.WarnContext(ctx, "waiting for the stream of results",
				"stream", r.client.namespace.ResultStream(), "consumer", r.consumerName, "error", err)
		}
	}
}

// call makes a request to one of JetStream's consumer endpoints.
func (r *route) call(ctx context.Context, endpoint, suffix string, request func(context.Context) error) error {
	subject := r.client.domain.APIPrefix() + "CONSUMER." + endpoint + "." + r.client.namespace.ResultStream() + "." + r.consumerName + suffix
	return r.client.attempt(ctx, subject, r.client.conn.LastError(), attemptTimeout, request)
}

func (r *route) findConsumer(ctx context.Context) (consumer jetstream.Consumer, err error) {
	stream := r.client.namespace.ResultStream()
	err = r.call(ctx, "INFO", "", func(ctx context.Context) (err error) {
		consumer, err = r.client.js.Consumer(ctx, stream, r.consumerName)
		return err
	})
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		err = r.call(ctx, "CREATE", "."+r.subject, func(ctx context.Context) (err error) {
			consumer, err = r.client.js.CreateConsumer(ctx, stream, r.config())
			return err
		})
	}
	var problem string
	switch {
	case errors.Is(err, jetstream.ErrNotPullConsumer):
		problem = "is a push consumer"
	case err == nil:
		problem = r.problem(consumer.CachedInfo().Config)
	}
	if problem != "" {
		return nil, fmt.Errorf("consumer %s of stream %s %s; %w", r.consumerName, stream, problem, errUnsafeConsumer)
	}
	return consumer, err
}

func (r *route) config() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: r.consumerName, FilterSubject: r.subject,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: r.opts.AckWait, MaxDeliver: -1,
		// A message that waits for its retry keeps its place, so any limit
		// would let enough failing results stop all the others.
		MaxAckPending: -1,
	}
	if !r.opts.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &r.opts.Since
	}
	return config
}

// problem says why a consumer that someone else may have declared will not do.
func (r *route) problem(c jetstream.ConsumerConfig) string {
	switch {
	case c.FilterSubject != r.subject && !slices.Equal(c.FilterSubjects, []string{r.subject}):
		return "does not filter on " + r.subject
	case c.AckPolicy != jetstream.AckExplicitPolicy:
		return "does not wait for each ack"
	case c.MaxDeliver > 0:
		return fmt.Sprintf("drops a result after %d deliveries", c.MaxDeliver)
	case c.HeadersOnly:
		return "delivers only headers"
	}
	return ""
}

// pull takes one message at a time, so that none waits in a buffer while its
// time for an ack runs out. It returns only with an error.
func (r *route) pull(ctx context.Context, consumer jetstream.Consumer) error {
	for ctx.Err() == nil {
		var msg jetstream.Msg
		err := r.call(ctx, "MSG.NEXT", "", func(ctx context.Context) (err error) {
			msg, err = consumer.Next(jetstream.FetchContext(ctx))
			return err
		})
		switch {
		case err == nil:
			err = r.deliver(ctx, msg, consumer.CachedInfo().Config.AckWait)
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
			consumer, err = r.findConsumer(ctx)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
