package consumer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store"
)

const (
	// relayRest lets the results of many small batches share one transaction.
	relayRest = 20 * time.Millisecond
	// relayPoll finds what a dead replica or a command left in the outbox.
	relayPoll = 500 * time.Millisecond
	// firstWave is how many bytes a round sends before it knows how fast the link is.
	firstWave = 128 << 10
	// longestPatience bounds the relay's transaction. It lets the largest message
	// through at 20 kbit/s.
	longestPatience = 2 * time.Minute
)

var errUnconfirmed = errors.New("the stream did not confirm a message that the server had received")

// relay publishes the outbox to the results stream. It has a connection of its own,
// since on a slow link the lanes' pulls and acks would queue behind the results.
type relay struct {
	*Consumer
	// out is nil until there is something to publish.
	out    jetstream.JetStream
	socket *socket
	// patience is how long a round may take to publish. It grows to suit the link.
	patience time.Duration
	warned   bool
}

func (r *relay) run(ctx, draining context.Context) error {
	stream, err := r.declareResults(ctx)
	if err != nil {
		return err
	}
	if config := stream.CachedInfo().Config; !r.warned && (config.MaxBytes <= 0 || wire.DropsUnread(config)) {
		r.warned = true
		// A size under the present one would drop results. The nats command takes no large number without a unit.
		size := max(r.opts.ResultsMaxBytes, config.MaxBytes, 2*int64(stream.CachedInfo().State.Bytes))
		r.opts.Logger.Warn("the stream of results has no size, or drops results that nobody has read",
			"run", fmt.Sprintf("nats stream edit %s --max-age 0 --discard new --max-bytes %dMB", config.Name, (size+1<<20-1)>>20))
	}
	if err := r.awaitStore(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		more, err := r.round(draining)
		if err != nil {
			return err
		}
		r.health.working(taskRelay)
		if !more && backoff.Sleep(ctx, relayRest) {
			select {
			case <-r.store.OutboxReady():
			case <-time.After(relayPoll):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (r *relay) round(ctx context.Context) (more bool, err error) {
	r.patience = min(max(r.patience, r.opts.Timeout/2), longestPatience)
	return r.store.Relay(ctx, r.patience, func(ctx context.Context, messages []store.OutboxMessage) (int, error) {
		confirmed, err := r.publish(ctx, messages)
		if err != nil {
			err = natsError{fmt.Errorf("publish results: %w", err)}
		}
		return confirmed, err
	})
}

// publish sends the first messages in waves that double in size, until one more
// might not get through in time. It returns how many the stream has confirmed.
func (r *relay) publish(ctx context.Context, messages []store.OutboxMessage) (confirmed int, err error) {
	if err := r.dial(); err != nil {
		return 0, err
	}
	start := time.Now()
	for budget := firstWave; confirmed < len(messages) && time.Since(start) < r.opts.Timeout/8; budget *= 2 {
		end := confirmed + 1
		for bytes := len(messages[confirmed].Body); end < len(messages) && bytes+len(messages[end].Body) <= budget; end++ {
			bytes += len(messages[end].Body)
		}
		n, err := r.publishWave(ctx, messages[confirmed:end])
		if confirmed += n; err != nil {
			return confirmed, err
		}
	}
	r.patience = max(r.patience*7/8, 2*time.Since(start))
	return confirmed, nil
}

func (r *relay) publishWave(ctx context.Context, messages []store.OutboxMessage) (confirmed int, err error) {
	conn := r.out.Conn()
	defer context.AfterFunc(ctx, r.socket.close)()
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		m := &messages[i]
		futures[i], err = r.out.PublishAsync(r.opts.Namespace.ResultSubject(m.Outcome, m.Source), m.Body, jetstream.WithMsgID(m.ID))
	}
	// Waiting for the server to have the bytes tells a slow link from a silent stream.
	if err == nil {
		err = conn.FlushWithContext(ctx)
	}
	if err != nil {
		if r.hangUp(); ctx.Err() != nil {
			r.patience, err = 2*r.patience, fmt.Errorf("they did not reach the server within %s", r.patience)
		}
		return 0, err
	}
	silence := time.After(r.opts.Timeout / 2)
	for i, future := range futures {
		select {
		case <-future.Ok():
			r.metrics.relayed.Add(float64(messages[i].Count))
		case err := <-future.Err():
			return i, err
		case <-silence:
			r.hangUp()
			return i, errUnconfirmed
		}
	}
	return len(messages), nil
}

// dial connects to the server that the lanes use, which may be one that they
// discovered, unless the relay is connected.
func (r *relay) dial() error {
	if r.out != nil && r.out.Conn().IsConnected() {
		return nil
	}
	r.hangUp()
	opts := r.conn.Opts
	opts.Name += " relay"
	if current := r.conn.ConnectedUrl(); current != "" {
		opts.Url, opts.Servers = "", []string{current}
	}
	if state, err := r.conn.TLSConnectionState(); err == nil {
		// A discovered server has an address, while its certificate has the configured name.
		opts.TLSConfig = cmp.Or(opts.TLSConfig, &tls.Config{MinVersion: tls.VersionTLS12}).Clone()
		opts.TLSConfig.ServerName = state.ServerName
	}
	opts.AllowReconnect, opts.RetryOnFailedConnect, opts.NoCallbacksAfterClientClose = false, false, true
	// Pings would wait behind the results, and a slow link would look like a dead one.
	opts.PingInterval, opts.FlusherTimeout = nats.DefaultPingInterval, longestPatience
	r.socket = &socket{dialer: net.Dialer{Timeout: opts.Timeout}}
	opts.CustomDialer = r.socket
	conn, err := opts.Connect()
	if err == nil {
		r.out, err = r.opts.Domain.JetStream(conn)
	}
	return err
}

func (r *relay) hangUp() {
	if r.out != nil {
		r.socket.close()
		r.out.Conn().Close()
		r.out = nil
	}
}

// socket dials one connection and keeps hold of it. Only closing the socket ends
// a write that is blocked, which [nats.Conn.Close] would wait for.
type socket struct {
	dialer net.Dialer
	conn   net.Conn
}

func (s *socket) Dial(network, address string) (_ net.Conn, err error) {
	s.conn, err = s.dialer.Dial(network, address)
	return s.conn, err
}

func (s *socket) close() { _ = s.conn.Close() }
