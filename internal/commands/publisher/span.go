package publisher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/wire"
)

// span is a part of the stream. Zero times set no bound.
type span struct {
	subject      string
	first, last  uint64
	since, until time.Time
}

// read calls each for the span's messages in order, through a consumer of its
// own that it removes again.
func (s span) read(ctx context.Context, stream jetstream.Stream, maxPayload int64, each func(context.Context, jetstream.Msg, *jetstream.MsgMetadata) error) error {
	if max(s.first, 1) > s.last {
		return nil
	}
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{s.subject}, InactiveThreshold: time.Minute, MaxResetAttempts: 5}
	if s.first > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.first
	} else if s.since.Unix() > 0 {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &s.since
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return fmt.Errorf("create a consumer to read the stream with: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if info := consumer.CachedInfo(); info != nil {
			_ = stream.DeleteConsumer(ctx, info.Name) // or else it expires
		}
	}()
	start := consumer.CachedInfo()
	if start.NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(int(max(4<<20, 4*maxPayload))))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for next, heard := start.Delivered.Stream+1, time.Now(); next <= s.last; {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Second))
		if errors.Is(err, nats.ErrTimeout) {
			// What was pending may have been trimmed or deleted meanwhile.
			if left, err := wire.FirstFrom(ctx, stream, s.subject, next); err == nil && (left == nil || left.Sequence > s.last) {
				return nil
			}
			if time.Since(heard) < 2*time.Minute {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("read the stream from sequence %d: %w", next, err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Stream > s.last || !s.until.IsZero() && !meta.Timestamp.Before(s.until) {
			return nil
		}
		if !meta.Timestamp.Before(s.since) {
			if err := each(ctx, msg, meta); err != nil {
				return err
			}
		}
		if next, heard = meta.Sequence.Stream+1, time.Now(); meta.NumPending == 0 {
			// That count is an estimate while the stream changes.
			if left, err := wire.FirstFrom(ctx, stream, s.subject, next); err != nil || left == nil {
				return err
			}
		}
	}
	return nil
}
