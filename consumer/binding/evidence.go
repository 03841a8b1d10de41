package binding

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
)

// samples is how many of each lane's acked messages are looked up in the database.
const samples = 16

// lanesOf returns the state of those lanes that have a consumer.
func lanesOf(ctx context.Context, stream jetstream.Stream) (map[client.Lane]*jetstream.ConsumerInfo, error) {
	lanes := map[client.Lane]*jetstream.ConsumerInfo{}
	for _, lane := range client.Lanes() {
		consumer, err := stream.Consumer(ctx, lane.Consumer())
		if err == nil {
			lanes[lane] = consumer.CachedInfo()
		} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, NATSError{fmt.Errorf("consumer %s: %w", lane.Consumer(), err)}
		}
	}
	return lanes, nil
}

// sampleAcked returns events from the oldest to the newest that each lane has acked,
// and whether any worker has ever been given a message.
func sampleAcked(ctx context.Context, stream jetstream.Stream, ns client.Namespace) (events []grants.Event, used bool, err error) {
	lanes, err := lanesOf(ctx, stream)
	if err != nil {
		return nil, false, err
	}
	first := max(stream.CachedInfo().State.FirstSeq, 1)
	for lane, info := range lanes {
		used = used || info.Delivered.Consumer > 0
		floor, last := info.AckFloor.Stream, uint64(0)
		for i := uint64(0); i < samples && last < floor && first <= floor; i++ {
			from := max(first+(floor-first)*i/(samples-1), last+1)
			msg, err := wire.FirstFrom(ctx, stream, ns.Subject(lane, "*"), from)
			if err != nil {
				return nil, false, NATSError{fmt.Errorf("read an acked message: %w", err)}
			} else if msg == nil {
				break
			}
			e := wire.AppendEvents(nil, ns.TypeOf(msg.Subject), msg.Data, msg.Header, msg.Time)[0]
			if last = msg.Sequence; last <= floor && e.Traceable() {
				events = append(events, e)
			}
		}
	}
	return events, used, nil
}

// hasResults reports whether there are results, which shows that an empty stream of events had a
// predecessor. If their server is away it reports false, since that is no reason to hold up grants.
func (p *Pair) hasResults(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	results, err := p.JetStream.Stream(ctx, p.Namespace.ResultStream())
	return err == nil && results.CachedInfo().State.LastSeq > 0
}

// inUse reports whether any worker is reading the stream. It looks more than once,
// because an idle worker has no pull waiting for a moment after each expires.
func inUse(ctx context.Context, stream jetstream.Stream) (bool, error) {
	for look := 0; look < 3 && backoff.Sleep(ctx, 20*time.Millisecond); look++ {
		lanes, err := lanesOf(ctx, stream)
		if err != nil {
			return false, err
		}
		for _, lane := range lanes {
			if last := lane.Delivered.Last; lane.NumWaiting > 0 || last != nil && lane.TimeStamp.Sub(*last) < time.Second {
				return true, nil
			}
		}
	}
	return false, ctx.Err()
}
