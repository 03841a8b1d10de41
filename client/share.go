package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// With this many messages of a type unconfirmed, further publishes share the
// next one. That leaves as soon as one is confirmed, so no publish waits for others to come.
const sharedAfter = 8

// sharing packs concurrent publishes of one type into one message.
type sharing struct {
	mu     sync.Mutex
	flying int
	next   *sharedPack
}

type sharedPack struct {
	pack
	done chan struct{}
	err  error
}

// sendShared sends a live message, or adds its events to one that is waiting.
func (c *Client) sendShared(ctx context.Context, p pack) error {
	s := c.sharingFor(p.typ)
	shared := s.join(p, c.packLimit())
	if shared == nil {
		defer c.handOver(s)
		return c.sendAlone(ctx, p)
	}
	select {
	case <-shared.done:
	case <-ctx.Done():
		return fmt.Errorf("publish to %s: %w", c.namespace.Subject(Live, p.typ), c.unconfirmed(ctx.Err()))
	}
	if errors.Is(shared.err, ErrTooLarge) {
		return c.sendAlone(ctx, p)
	}
	return shared.err
}

func (c *Client) sendAlone(ctx context.Context, p pack) error {
	return c.confirm(ctx, c.launch(ctx, Live, p, nil))
}

func (c *Client) sharingFor(typ string) *sharing {
	s, ok := c.sharings.Load(typ)
	if !ok {
		s, _ = c.sharings.LoadOrStore(typ, new(sharing))
	}
	return s.(*sharing)
}

// join returns the message that p has joined, or nil if p is to leave now.
func (s *sharing) join(p pack, limit int) *sharedPack {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flying < sharedAfter || p.events > 1 || s.next != nil && !s.next.fits(p.data, limit) {
		s.flying++
		return nil
	}
	if s.next == nil {
		s.next = &sharedPack{typ: p.typ, done: make(chan struct{})}
	}
	s.next.add(p.data)
	return s.next
}

// handOver gives a finished message's place to the one that is waiting.
func (c *Client) handOver(s *sharing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.next
	if s.next = nil; shared == nil {
		s.flying--
		return
	}
	go func() {
		// No one caller's context may cancel the others; the client's timeout bounds this.
		shared.err = c.sendAlone(context.Background(), shared.pack)
		close(shared.done)
		c.handOver(s)
	}()
}
