package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"github.com/grantworker/grantworker/grants"
)

const packedBytes = 256 << 10

// pack is events of one type, as the JSON Lines of one message.
type pack struct {
	typ    string
	data   []byte
	events int
}

func (p *pack) add(line []byte) {
	if p.events > 0 {
		p.data = append(p.data, '\n')
	}
	p.data = append(p.data, line...)
	p.events++
}

func (p *pack) fits(line []byte, limit int) bool {
	return p.events == 0 || p.events < grants.MaxMessageEvents && len(p.data)+1+len(line) <= limit
}

// packLimit leaves half of a small max_payload to the headers. Before the first
// connection that limit is unknown.
func (c *Client) packLimit() int {
	return min(packedBytes, cmp.Or(int(c.conn.MaxPayload()/2), packedBytes))
}

// flight is a message that the stream has yet to confirm.
type flight struct {
	msg        *nats.Msg
	events     int
	earlierErr error // the connection's last error before the message left

	// The latest attempt has one of these, until its end has been read.
	future jetstream.PubAckFuture
	err    error
}

// launch sends a message without waiting for its confirmation.
func (c *Client) launch(ctx context.Context, lane Lane, p pack, extra nats.Header) *flight {
	header := make(nats.Header, len(extra)+1)
	maps.Copy(header, extra)
	for key, value := range traceHeaders(ctx) {
		header.Set(key, value)
	}
	// A business id here would let the stream swallow a replay or a conflict.
	header.Set(jetstream.MsgIDHeader, rand.Text())
	f := &flight{
		msg:        &nats.Msg{Subject: c.namespace.Subject(lane, p.typ), Header: header, Data: p.data},
		events:     p.events,
		earlierErr: c.conn.LastError(),
	}
	c.transmit(f)
	return f
}

// NATS headers are case-sensitive, and HeaderCarrier would write "Traceparent".
func traceHeaders(ctx context.Context) propagation.MapCarrier {
	headers := propagation.MapCarrier{}
	otel.GetTextMapPropagator().Inject(ctx, headers)
	return headers
}

func (c *Client) transmit(f *flight) {
	f.future, f.err = c.js.PublishMsgAsync(f.msg, jetstream.WithRetryAttempts(0))
}

// answered reports whether the latest attempt has ended.
func (f *flight) answered() bool {
	return f.err != nil || len(f.future.Ok()) > 0 || len(f.future.Err()) > 0
}

// confirm returns nil once the stream holds the message, sending it again under
// the same id if need be.
func (c *Client) confirm(ctx context.Context, f *flight) error {
	err := c.retry(ctx, f.msg.Subject, f.earlierErr, func(ctx context.Context) error {
		if f.future == nil && f.err == nil {
			c.transmit(f)
		}
		future, err := f.future, f.err
		f.future, f.err = nil, nil
		if err != nil {
			return err
		}
		select {
		case <-future.Ok():
			return nil
		case err := <-future.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return fmt.Errorf("publish to %s: %w", f.msg.Subject, err)
	}
	return nil
}
