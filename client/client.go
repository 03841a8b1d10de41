package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options configure a [Client]. The zero value publishes on the live lane.
type Options struct {
	// Namespace must equal the workers' GRANT_NAMESPACE.
	Namespace Namespace
	// Domain is needed on a leaf node, by listeners and on the bulk lane.
	Domain Domain
	// Lane is where [Client.Publish] sends events: [Live] unless set. Choose
	// [Bulk] for back-fills and anything else that no user is waiting for.
	Lane Lane
	// Timeout is how long one message is retried through a reconnect or a
	// change of leader: 30 seconds unless set. A context can end it sooner.
	Timeout time.Duration
}

// Client publishes events and listens for results. It is safe for concurrent
// use. Make one for a connection and keep it: it holds a subscription until the
// connection closes.
type Client struct {
	conn      *nats.Conn
	js        jetstream.JetStream
	namespace Namespace
	domain    Domain
	lane      Lane
	timeout   time.Duration

	// streamSeen tells a stream that is electing a leader from one that was
	// never created. Both answer a publish with "no responders".
	streamSeen atomic.Bool
	sharings   sync.Map // of event types to *sharing
}

// New returns a client on conn, without a call to the server. Connect with
// nats.MaxReconnects(-1), or the connection gives up in a long outage.
func New(conn *nats.Conn, opts Options) (*Client, error) {
	if conn == nil {
		return nil, errors.New("the NATS connection is nil")
	}
	c := &Client{
		conn: conn, namespace: opts.Namespace, domain: opts.Domain,
		lane: cmp.Or(opts.Lane, Live), timeout: cmp.Or(opts.Timeout, 30*time.Second),
	}
	if err := errors.Join(c.namespace.Validate(), c.domain.Validate(), c.lane.validate()); err != nil {
		return nil, err
	}
	if c.timeout < 0 {
		return nil, fmt.Errorf("the timeout is %s; it must be positive", c.timeout)
	}
	var err error
	// Without a time-out, the library keeps an unanswered publish for ever.
	if c.js, err = c.domain.JetStream(conn, jetstream.WithPublishAsyncTimeout(attemptTimeout)); err != nil {
		return nil, err
	}
	return c, nil
}

func (l Lane) validate() error {
	if !slices.Contains(Lanes(), l) {
		return fmt.Errorf("there is no lane %q; use client.Live or client.Bulk", string(l))
	}
	return nil
}
