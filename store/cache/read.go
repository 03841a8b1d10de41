package cache

import (
	"context"
	"sync"
)

// readSize bounds the keys of one MGET, and so the size of its reply.
const readSize = 128

// reads lets concurrent Gets share round trips: those that arrive while one is
// under way go together in the next. None joins a read that has been sent, which
// could answer from before an invalidation.
type reads struct {
	mu      sync.Mutex
	busy    bool
	waiting []*read
}

type read struct {
	names []string // the epoch key first
	done  chan struct{}
	reply []any
	err   error
}

// read returns the current epoch and what is under name; either may be empty.
func (c *Cache) read(ctx context.Context, name string) (epoch, found string, err error) {
	q := &c.reads
	q.mu.Lock()
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1].names) > readSize {
		q.waiting = append(q.waiting, &read{names: []string{c.epochKey}, done: make(chan struct{})})
	}
	r := q.waiting[len(q.waiting)-1]
	place := len(r.names)
	r.names = append(r.names, name)
	idle := !q.busy
	q.busy = true
	q.mu.Unlock()

	// A lone caller sends its own read, and leaves any that follow to a goroutine.
	if idle && c.sendRead(ctx) {
		go func() {
			for more := true; more; {
				more = c.sendRead(context.Background())
			}
		}()
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return "", "", ctx.Err()
	}
	if r.err != nil {
		return "", "", r.err
	}
	epoch, _ = r.reply[0].(string)
	found, _ = r.reply[place].(string)
	return epoch, found, nil
}

// sendRead sends the oldest waiting read, and reports whether more are waiting.
func (c *Cache) sendRead(ctx context.Context) (more bool) {
	q := &c.reads
	q.mu.Lock()
	r := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.mu.Unlock()

	r.err = c.call(ctx, func(ctx context.Context) (err error) {
		r.reply, err = c.breaker.Client.MGet(ctx, r.names...).Result()
		return err
	})
	close(r.done)

	q.mu.Lock()
	defer q.mu.Unlock()
	q.busy = len(q.waiting) > 0
	return q.busy
}
