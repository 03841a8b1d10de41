package binding

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// markName is the consumer whose metadata is the mark. It reads nothing. The stream's
// own metadata will not do: a controller that declares the stream overwrites that,
// and a worker would need the right to change the stream.
const markName = "grantworker-binding"

// markTimeout is short because a request that NATS forbids is never answered, and
// the database's transaction is waiting.
const markTimeout = 2 * time.Second

// ErrForbidden means that the NATS user may not mark the stream.
var ErrForbidden = errors.New("this NATS user may not bind the stream")

// mark is the stream's side of the binding.
type mark struct {
	report.Identity
	since time.Time
	// server is the database's address, for people.
	server string
	// ousted names the copy of this database from which an operator took the stream, so that it cannot
	// take the stream back. It is that one's Copy, or its Started if nothing else differs.
	ousted string
}

func readMark(ctx context.Context, stream jetstream.Stream) (*mark, error) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	consumer, err := stream.Consumer(ctx, markName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, NATSError{fmt.Errorf("consumer %s: %w", markName, err)}
	}
	data := consumer.CachedInfo().Config.Metadata
	m := &mark{Origin: data["origin"], Copy: data["copy"], Started: data["started"]}
	m.server, m.ousted = data["database"], data["ousted"]
	m.since, _ = time.Parse(time.RFC3339Nano, data["since"]) // A mark without one counts as the oldest.
	return m, nil
}

func (p *Pair) writeMark(ctx context.Context, s sides, m mark) error {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	write := s.stream.UpdateConsumer
	if s.mark == nil {
		write = s.stream.CreateConsumer // which fails if a rival was first
	}
	_, err := write(ctx, jetstream.ConsumerConfig{
		Durable: markName, Description: "Names the database that this stream is bound to. It reads nothing.",
		FilterSubject: p.Namespace.Subject("binding", "none"), AckPolicy: jetstream.AckExplicitPolicy,
		Metadata: map[string]string{
			"origin": m.Origin, "copy": m.Copy, "started": m.Started, "ousted": m.ousted,
			"database": p.Store.Server(), "since": m.since.UTC().Format(time.RFC3339Nano),
		},
	})
	switch last := p.JetStream.Conn().LastError(); {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrConsumerExists):
		return admin.ErrRebound
	case errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), markName):
		return fmt.Errorf("%w; let it publish to $JS.API.CONSUMER.CREATE.%s.%s.>", ErrForbidden, p.Namespace.Stream(), markName)
	}
	return NATSError{fmt.Errorf("write the consumer %s, which binds the stream to its database: %w", markName, err)}
}
