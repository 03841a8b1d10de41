package drill

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
)

const (
	// room is what a stream has left when its limit has been lowered. It covers what
	// arrives meanwhile, since NATS drops the oldest messages of a stream that is over a new limit.
	room = 1 << 20
	// ballast is the padding of each message that fills the stream of events.
	ballast = 32 << 10
	// resultBytes is less than any result takes.
	resultBytes = 150
)

// fillEvents lasts until the stream has taken more than it had room for, which it
// can only once the workers have trimmed what is settled.
func (r *rig) fillEvents(ctx context.Context, f fault) error {
	return r.nats.whileLimited(ctx, eventStream, func(jetstream.StreamInfo) error {
		probe := r.probes.next(f, room/ballast+1)
		messages := probe.Purchases(1)
		for i := range messages {
			messages[i].Body = append(messages[i].Body, bytes.Repeat([]byte{' '}, ballast)...)
		}
		if err := r.order(ctx, probe, messages); err != nil {
			return err
		}
		backoff.Sleep(ctx, f.length)
		return r.awaitProbe(ctx, probe, len(messages), "granted")
	})
}

// fillResults has a listener that reads nothing. Grants must go on, and no result
// may be removed. Once that listener is gone the outbox must empty, under the same limit.
func (r *rig) fillResults(ctx context.Context, f fault) error {
	const idle = "idle-listener"
	if _, err := r.nats.addListener(ctx, idle); err != nil {
		return err
	}
	return r.nats.whileLimited(ctx, resultStream, func(before jetstream.StreamInfo) error {
		if err := r.grant(ctx, r.probes.next(f, room/resultBytes)); err != nil {
			return err
		}
		backoff.Sleep(ctx, f.length)
		if err := r.pulse.awaitBoth(ctx); err != nil {
			return err
		}
		after, err := r.nats.streamInfo(ctx, resultStream)
		if err != nil {
			return err
		}
		if first := max(before.State.FirstSeq, 1); after.State.FirstSeq > first {
			return fmt.Errorf("the result messages %d to %d were removed, though a listener had yet to read them", first, after.State.FirstSeq-1)
		}
		if err := r.nats.removeListener(ctx, idle); err != nil {
			return err
		}
		return r.awaitRelayed(ctx)
	})
}

// whileLimited lowers a stream's max_bytes to a little above what it holds, for as long as check takes.
func (c *cluster) whileLimited(ctx context.Context, name string, check func(jetstream.StreamInfo) error) error {
	c.publishing.Lock()
	usual, err := c.streamInfo(ctx, name)
	var limited jetstream.StreamInfo
	if err == nil {
		limited, err = c.setLimit(ctx, name, func(held uint64) int64 { return int64(held) + room })
	}
	c.publishing.Unlock()
	if err != nil {
		return err
	}
	failure := check(limited)
	_, err = c.setLimit(ctx, name, func(uint64) int64 { return usual.Config.MaxBytes })
	return errors.Join(failure, err)
}

func (c *cluster) setLimit(ctx context.Context, name string, limit func(held uint64) int64) (info jetstream.StreamInfo, err error) {
	err = await(ctx, name+" to take a new limit", func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		config.MaxBytes = limit(stream.CachedInfo().State.Bytes)
		if stream, err = c.js.UpdateStream(ctx, config); err == nil {
			info = *stream.CachedInfo()
		}
		return err
	})
	return info, err
}

func (c *cluster) streamInfo(ctx context.Context, name string) (info jetstream.StreamInfo, err error) {
	err = await(ctx, name+" to answer", func(ctx context.Context) error {
		stream, err := c.js.Stream(ctx, name)
		if err == nil {
			info = *stream.CachedInfo()
		}
		return err
	})
	return info, err
}
