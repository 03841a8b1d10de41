package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/wire"
)

// An ack names only a stream and a sequence. If the stream was deleted and made again
// since the delivery, the ack hits another message, which may never have been settled.
// So a slow batch looks at the stream before it acks. No look can rule it out, and so
// a lane that finds a new stream also settles what that holds where it lately acked.

// slowBatch is how long a batch may take before it looks at the stream again.
const slowBatch = 250 * time.Millisecond

var errReplaced = natsError{errors.New("the stream was deleted and made again")}

// span is the sequences from first to last. The zero value has none.
type span struct{ first, last uint64 }

func (s span) with(other span) span {
	return span{min(cmp.Or(s.first, other.first), cmp.Or(other.first, s.first)), max(s.last, other.last)}
}

// recentAcks knows which sequences a lane has acked since it last saw its stream.
type recentAcks struct {
	mu sync.Mutex
	// created tells the stream from others of its name.
	created time.Time
	// Acks are kept for two more looks, since they can take longer to arrive than a look does.
	latest, earlier, earliest span
}

func (a *recentAcks) add(messages []*message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range messages {
		a.latest = a.latest.with(span{m.sequence, m.sequence})
	}
}

// doubtful returns the sequences whose acks may have hit that stream by mistake.
func (a *recentAcks) doubtful(stream jetstream.Stream) (_ span, replaced bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.created.Equal(stream.CachedInfo().Created) {
		return span{}, false
	}
	return a.latest.with(a.earlier).with(a.earliest), true
}

// confirm reports whether the stream is still the same, and then forgets old acks.
func (a *recentAcks) confirm(stream jetstream.Stream) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	same := a.created.Equal(stream.CachedInfo().Created)
	if same {
		a.latest, a.earlier, a.earliest = span{}, a.latest, a.earlier
	}
	return same
}

// beforeAck notes a committed batch's sequences, or fails if they must not be acked.
func (l *lane) beforeAck(ctx context.Context, b *batch, began time.Time) error {
	if time.Since(began) > slowBatch {
		if stream, err := l.lookUp(ctx, l.js.Stream, l.opts.Namespace.Stream()); errors.Is(err, jetstream.ErrStreamNotFound) {
			return errReplaced
		} else if err == nil {
			if _, replaced := l.acks.doubtful(stream); replaced {
				return errReplaced
			}
		}
	}
	l.acks.add(b.owners)
	return nil
}

// switchToStream makes the stream the lane's own. No batch may be in flight.
func (l *lane) switchToStream(ctx context.Context, stream jetstream.Stream) error {
	doubtful, replaced := l.acks.doubtful(stream)
	if !replaced {
		return nil
	}
	l.close() // What the old pull still holds is from the old stream.
	l.pull = nil
	for next := doubtful.first; next != 0 && next <= doubtful.last; {
		msg, err := wire.FirstFrom(ctx, stream, l.opts.Namespace.Subject(l.name, ">"), next)
		if err != nil {
			return natsError{fmt.Errorf("read the new stream: %w", err)}
		}
		if msg == nil || msg.Sequence > doubtful.last {
			break
		}
		m := &message{Msg: &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, storedAt: msg.Time}
		if err := l.settleAll(ctx, m.appendEvents(nil, l.opts.Namespace)); err != nil {
			return err
		}
		next = msg.Sequence + 1
	}
	l.acks = &recentAcks{created: stream.CachedInfo().Created}
	return nil
}

// lastLook is for a replica that stops before it has seen where its last acks went.
func (l *lane) lastLook(ctx context.Context) {
	if !l.conn.IsConnected() {
		return
	}
	stream, err := l.lookUp(ctx, l.js.Stream, l.opts.Namespace.Stream())
	if err != nil {
		return
	}
	if doubtful, _ := l.acks.doubtful(stream); doubtful.first == 0 {
		return
	}
	if err = l.bindOnce(ctx, stream); err == nil {
		err = l.switchToStream(ctx, stream)
	}
	if err != nil {
		l.opts.Logger.Error("the stream was made again, and acks for the old one may have hit it; run `publisher replay`", "error", err)
	}
}
