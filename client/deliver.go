package client

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/backoff"
)

// deliver gives each result of a message to the handler, whatever became of the
// one before, and acks the message once all have succeeded.
func (r *route) deliver(ctx context.Context, msg jetstream.Msg, ackWait time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	stop := keepInProgress(msg, ackWait)
	err = r.handleAll(ctx, messageID{meta.Sequence.Stream, meta.Timestamp.UnixNano()}, msg.Data())
	stop()
	switch {
	case err == nil:
		// Confirmed, so that closing the connection next cannot drop it.
		return r.client.attempt(context.WithoutCancel(ctx), msg.Reply(), r.client.conn.LastError(), attemptTimeout, msg.DoubleAck)
	case ctx.Err() != nil:
		return errors.Join(msg.Nak(), r.client.conn.FlushTimeout(time.Second))
	}
	delay := r.opts.RetryDelay << min(meta.NumDelivered-1, 6)
	r.opts.Logger.ErrorContext(ctx, "results will be delivered again",
		"consumer", r.consumerName, "sequence", meta.Sequence.Stream, "delay", delay, "error", err)
	return msg.NakWithDelay(delay)
}

func (r *route) handleAll(ctx context.Context, id messageID, data []byte) error {
	var body struct {
		Results []grants.Result `json:"results"`
	}
	if err := json.Unmarshal(data, &body); err != nil || body.Results == nil {
		return errors.Join(errors.New("the message is not a list of results; delete it from the stream"), err)
	}
	var first error
	todo, failed := r.failures.take(id), map[int]bool{}
	for i, result := range body.Results {
		if todo != nil && !todo[i] {
			continue
		}
		if err := r.handle(ctx, result); err != nil {
			failed[i] = true
			if first == nil {
				first = fmt.Errorf("result %s: %w", grants.Quote(result.ID), err)
			}
		}
	}
	if first == nil {
		return nil
	}
	r.failures.put(id, failed)
	return fmt.Errorf("%d of %d failed, the first being %w", len(failed), len(body.Results), first)
}

func (r *route) handle(ctx context.Context, result grants.Result) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return r.handler(ctx, result)
}

// keepInProgress keeps the server from giving a message to another replica.
func keepInProgress(msg jetstream.Msg, ackWait time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for backoff.Sleep(ctx, max(ackWait/4, time.Millisecond)) {
			_ = msg.InProgress() // if it is lost, the results come twice, which is allowed
		}
	}()
	return cancel
}

// messageID has the time too, since sequences restart when a stream is recreated.
type messageID struct {
	sequence uint64
	stored   int64
}

// failures remembers which results of a message are still to do, so that one
// bad result does not repeat its neighbours at every retry. Forgetting is safe.
type failures struct {
	mu        sync.Mutex
	byMessage map[messageID]map[int]bool
	results   int
}

const rememberedFailures = 100_000

func (f *failures) take(id messageID) map[int]bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	failed := f.byMessage[id]
	delete(f.byMessage, id)
	f.results -= len(failed)
	return failed
}

func (f *failures) put(id messageID, failed map[int]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byMessage == nil || f.results > rememberedFailures {
		f.byMessage, f.results = map[messageID]map[int]bool{}, 0
	}
	f.byMessage[id] = failed
	f.results += len(failed)
}
