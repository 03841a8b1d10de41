package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/checker"
)

// addListener makes a durable consumer of all results.
func (c *cluster) addListener(ctx context.Context, name string) (listener jetstream.Consumer, err error) {
	err = await(ctx, "a consumer of results", func(ctx context.Context) (err error) {
		listener, err = c.js.CreateConsumer(ctx, resultStream, jetstream.ConsumerConfig{Durable: name, AckWait: tryTimeout, MaxAckPending: -1})
		return err
	})
	return listener, err
}

func (c *cluster) removeListener(ctx context.Context, name string) error {
	return await(ctx, "a consumer of results to be deleted", func(ctx context.Context) error {
		if err := c.js.DeleteConsumer(ctx, resultStream, name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return nil
	})
}

// listen adds results to the state as they come, since a full stream does not keep
// those that have been read. It does until ctx ends or finish is called, which first
// waits for the rest of the stream.
func (c *cluster) listen(ctx context.Context, state *checker.State) (finish func(context.Context) error, err error) {
	const name = "drill"
	listener, err := c.addListener(ctx, name)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	unreadable := make(chan error, 1)
	go func() {
		var first error
		for backoff.Sleep(ctx, pollEvery) {
			// A fetch fails while NATS is away, and what it lost is delivered again.
			batch, err := listener.FetchBytes(8<<20, jetstream.FetchMaxWait(250*time.Millisecond))
			if err != nil {
				continue
			}
			for msg := range batch.Messages() {
				first = cmp.Or(first, state.AddResults(msg.Subject(), msg.Data()))
				_ = msg.Ack()
			}
		}
		unreadable <- first
	}()
	return func(ctx context.Context) error {
		err := await(ctx, "the last results to be read", func(ctx context.Context) error {
			stream, err := c.js.Stream(ctx, resultStream)
			if err != nil {
				return err
			}
			reader, err := stream.Consumer(ctx, name)
			if err != nil {
				return err
			}
			if read, last := reader.CachedInfo().AckFloor.Stream, stream.CachedInfo().State.LastSeq; read < last {
				return fmt.Errorf("%d of %d messages are", read, last)
			}
			return nil
		})
		stop()
		return errors.Join(err, <-unreadable)
	}, nil
}
