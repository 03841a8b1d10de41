package publisher

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
)

// holdLife is how long the hold of a replay that was killed stays.
const holdLife = time.Minute

// hold keeps the workers from trimming what a replay has yet to read. It is a
// consumer that takes nothing, and whose metadata says how far the replay is.
type hold struct {
	stream jetstream.Stream
	name   string
	// from is the first sequence that is still needed.
	from atomic.Uint64
}

// begin places the hold, and keeps it up to date until release is called.
func (h *hold) begin(ctx context.Context) (release func(), err error) {
	h.name = "grantworker-replay-" + rand.Text()
	if err := h.renew(ctx); err != nil {
		return nil, fmt.Errorf("create a consumer that keeps the stream from being trimmed: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for backoff.Sleep(ctx, time.Second) {
			_ = h.renew(ctx) // The hold outlives many failed tries, and is made again if need be.
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = h.stream.DeleteConsumer(ctx, h.name) // or else it expires
	}()
	return func() { cancel(); <-done }, nil
}

func (h *hold) renew(ctx context.Context) error {
	consumer, err := h.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Name: h.name, Metadata: wire.Hold(h.from.Load()), InactiveThreshold: holdLife,
		DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy, HeadersOnly: true,
	})
	if err == nil {
		_, err = consumer.FetchNoWait(1) // Only a pull counts as activity.
	}
	return err
}
