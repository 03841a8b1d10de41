package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// The window of unconfirmed messages, and how many types may have a message open.
const (
	windowMessages = 256
	windowBytes    = 4 << 20
	openTypes      = 64
)

// SenderOptions configure a [Sender].
type SenderOptions struct {
	// Run, if set, makes the workers tally the outcomes under this name, which
	// is made of letters, digits, - and _.
	Run string
	// Header is added to every message.
	Header nats.Header
}

// Sender streams any number of events that are already JSON, in bounded memory.
// It does not validate them. Events count as sent only once [Sender.Flush] has
// returned nil. After an error, every later call returns that error.
//
// Events of one type keep their order, a refund stays behind any order that was sent
// before it, and a reversal behind any refund, unless a message has to be retried.
//
// Only [Sender.Confirmed] may be called concurrently.
type Sender struct {
	client *Client
	lane   Lane
	header nats.Header
	limit  int

	open        []pack // one for each type, the oldest first
	window      []*flight
	windowBytes int
	room        allowance
	confirmed   atomic.Int64
	err         error
}

// NewSender returns a sender on a lane. A mistake in the arguments is returned
// by its first call.
//
// On the bulk lane it stops with [ErrBulkLimit] before the stream is 80% full.
// To know that, its NATS user must also be allowed to publish to
// $JS.API.STREAM.INFO.GRANTS.
func (c *Client) NewSender(lane Lane, opts SenderOptions) *Sender {
	s := &Sender{client: c, lane: lane, header: nats.Header{}, limit: c.packLimit(), err: lane.validate()}
	maps.Copy(s.header, opts.Header)
	if opts.Run != "" {
		s.header.Set(RunHeader, opts.Run)
		s.err = errors.Join(s.err, grants.CheckName("run", opts.Run))
	}
	return s
}

// SetHeader sets a header on the messages that leave from now on, open ones
// included. To mark one message, set it before each [Sender.SendMessage].
func (s *Sender) SetHeader(key, value string) { s.header.Set(key, value) }

// Send adds a copy of one event's JSON to the open message of its type. That
// message leaves when it is full, or at [Sender.Flush]. Send blocks while too
// many messages are unconfirmed.
func (s *Sender) Send(ctx context.Context, typ string, line []byte) error {
	if s.err != nil {
		return s.err
	}
	// Among JSON Lines, the first would be cut apart and the second skipped.
	if bytes.IndexByte(line, '\n') >= 0 || len(bytes.TrimSpace(line)) == 0 {
		return s.SendMessage(ctx, typ, line, 1)
	}
	i, size := s.find(typ), 0
	if i >= 0 && s.open[i].fits(line, s.limit) {
		s.open[i].add(line)
		return nil
	}
	if i >= 0 {
		size = min(len(s.open[i].data)*9/8, s.limit)
	}
	if s.makeWay(ctx, typ) == nil {
		p := pack{typ: typ, data: make([]byte, 0, size)}
		p.add(line)
		s.open = append(s.open, p)
	}
	return s.err
}

// SendMessage sends a copy of data as one message, byte for byte. Once
// confirmed, it counts as the given number of events.
func (s *Sender) SendMessage(ctx context.Context, typ string, data []byte, events int) error {
	if grants.Amends(typ) {
		s.sealAll(ctx)
	}
	if s.makeWay(ctx, typ) != nil {
		return s.err
	}
	return s.dispatch(ctx, pack{typ, bytes.Clone(data), events})
}

// Flush sends the open messages, and returns nil once the stream has confirmed
// everything. The sender can be used again afterwards.
func (s *Sender) Flush(ctx context.Context) error {
	s.sealAll(ctx)
	return s.drain(ctx)
}

// Confirmed is the number of events that the stream is known to hold. After an
// error it may hold more.
func (s *Sender) Confirmed() int64 { return s.confirmed.Load() }

func (s *Sender) find(typ string) int {
	for i := range s.open {
		if s.open[i].typ == typ {
			return i
		}
	}
	return -1
}

// makeWay sends what has to leave before a new message of a type.
func (s *Sender) makeWay(ctx context.Context, typ string) error {
	if err := grants.CheckName("type", typ); err != nil && s.err == nil {
		s.err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	switch i := s.find(typ); {
	case len(s.open) == openTypes, i >= 0 && grants.Amends(typ):
		s.sealAll(ctx)
	case i >= 0:
		s.seal(ctx, i)
	}
	return s.err
}

// sealAll sends the open messages, ending with refunds and then reversals.
func (s *Sender) sealAll(ctx context.Context) {
	slices.SortStableFunc(s.open, func(a, b pack) int { return wire.Rank(a.typ) - wire.Rank(b.typ) })
	for len(s.open) > 0 && s.err == nil {
		s.seal(ctx, 0)
	}
}

func (s *Sender) seal(ctx context.Context, i int) {
	p := s.open[i]
	s.open = slices.Delete(s.open, i, i+1)
	s.err = s.dispatch(ctx, p)
}

// dispatch sends a message once the window, and the stream, have room for it.
func (s *Sender) dispatch(ctx context.Context, p pack) error {
	for s.err == nil && len(s.window) > 0 && (len(s.window) >= windowMessages || s.windowBytes+len(p.data) > windowBytes || s.window[0].answered()) {
		s.confirmOldest(ctx)
	}
	if s.err == nil {
		s.err = ctx.Err()
	}
	if s.err == nil && s.lane == Bulk {
		s.err = s.reserve(ctx, len(p.data))
	}
	if s.err == nil {
		s.window = append(s.window, s.client.launch(ctx, s.lane, p, s.header))
		s.windowBytes += len(p.data)
	}
	return s.err
}

func (s *Sender) drain(ctx context.Context) error {
	for s.err == nil && len(s.window) > 0 {
		s.confirmOldest(ctx)
	}
	return s.err
}

func (s *Sender) confirmOldest(ctx context.Context) {
	f := s.window[0]
	s.window[0], s.window = nil, s.window[1:]
	s.windowBytes -= len(f.msg.Data)
	if s.err = s.client.confirm(ctx, f); s.err == nil {
		s.confirmed.Add(int64(f.events))
	}
}
