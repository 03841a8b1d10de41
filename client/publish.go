package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/grantworker/grantworker/grants"
)

// Publish sends events, and returns nil only once JetStream has acknowledged
// them all. If any is invalid, none is sent. After another error some may have
// been, and it is safe to publish all of them again.
//
// Events of one type share messages. Those about the same order, user or
// message reach the stream in the order given. Under load, concurrent calls with
// one event share messages too, unless their context carries a trace.
//
// On the live lane, the NATS user needs only to publish to the events' subjects
// and to subscribe to its inbox. For the bulk lane, see [Client.NewSender].
func (c *Client) Publish(ctx context.Context, events ...Event) error {
	packs, err := packEvents(events, c.packLimit())
	if err != nil {
		return err
	}
	// A message has room for one trace only.
	if c.lane == Live && len(packs) == 1 && ctx.Err() == nil && len(traceHeaders(ctx)) == 0 {
		return c.sendShared(ctx, packs[0])
	}
	s := Sender{client: c, lane: c.lane}
	for _, p := range packs {
		// One at a time, so that a retry cannot change their order.
		if err := s.dispatch(ctx, p); err != nil {
			return err
		}
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// packEvents puts each event in the latest message of its type, unless that
// would take it past an earlier event of its boundary.
func packEvents(events []Event, limit int) ([]pack, error) {
	type boundary struct{ source, id string }
	var (
		packs  []pack
		line   []byte
		open   = map[string]int{}
		latest = map[boundary]int{}
	)
	for i, event := range events {
		e, err := grants.Event{}, errNilEvent
		if event != nil {
			e, err = event.event()
		}
		if err != nil && len(events) > 1 {
			return nil, fmt.Errorf("%w at index %d: %w", ErrInvalid, i, err)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		line = e.AppendJSON(line[:0])
		b := boundary{e.SourceName(), e.BusinessID()}
		n, ok := open[e.Type]
		if !ok || n < latest[b] || !packs[n].fits(line, limit) {
			n = len(packs)
			open[e.Type], packs = n, append(packs, pack{typ: e.Type})
		}
		latest[b] = n
		packs[n].add(line)
	}
	return packs, nil
}

var errNilEvent = errors.New("it is nil")
