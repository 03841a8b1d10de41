package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/internal/pg"
)

const (
	// queueBatch is the most calls that share a transaction.
	queueBatch = 500
	// slowBatch is how long a batch may keep the next from starting beside it.
	slowBatch = 25 * time.Millisecond
	// queuePatience outlasts the locks of a replica that died or froze.
	queuePatience = 10 * time.Second
)

// queue lets calls that arrive together share a transaction. A lone call starts at
// once, and those that come while it runs form the next batch.
type queue[In, Out any] struct {
	settle func(context.Context, []In) ([]Out, error)
	// busy tells an answer that only means "try again".
	busy func(Out) bool

	mu      sync.Mutex
	waiting []*call[In, Out]
	// free is how many more batches may start.
	free int
	// prompt is whether a batch is running that is not slow yet.
	prompt bool
}

type call[In, Out any] struct {
	caller context.Context
	in     In
	out    Out
	err    error
	done   chan struct{}
}

func newQueue[In, Out any](batches int, settle func(context.Context, []In) ([]Out, error), busy func(Out) bool) *queue[In, Out] {
	return &queue[In, Out]{settle: settle, busy: busy, free: batches}
}

// do offers in until it has a real answer. After an error it may or may not be settled.
func (q *queue[In, Out]) do(ctx context.Context, in In) (none Out, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queuePatience, ErrBusy)
	defer cancel()
	for delays := BusyDelays(); ctx.Err() == nil; delays.Wait(ctx) {
		c := &call[In, Out]{caller: ctx, in: in, done: make(chan struct{})}
		q.change(func() { q.waiting = append(q.waiting, c) })
		select {
		case <-c.done:
			if c.err != nil || !q.busy(c.out) {
				return c.out, c.err
			}
		case <-ctx.Done():
		}
	}
	return none, context.Cause(ctx)
}

// BusyDelays are the waits before something that was busy is offered again.
func BusyDelays() *backoff.Delays { return backoff.New(time.Millisecond, 64*time.Millisecond) }

// change changes the queue's state, and starts a batch if one may start now.
func (q *queue[In, Out]) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if edit(); q.prompt || q.free == 0 || len(q.waiting) == 0 {
		return
	}
	n := min(len(q.waiting), queueBatch)
	go q.run(q.waiting[:n:n])
	q.waiting, q.free, q.prompt = q.waiting[n:], q.free-1, true
}

func (q *queue[In, Out]) run(calls []*call[In, Out]) {
	slow := time.AfterFunc(slowBatch, func() { q.change(func() { q.prompt = false }) })
	var (
		outs []Out
		err  error
	)
	if calls = slices.DeleteFunc(calls, func(c *call[In, Out]) bool { return c.caller.Err() != nil }); len(calls) > 0 {
		// No caller's context will do, since one who leaves must not undo the others' work.
		outs, err = q.settle(context.Background(), pg.Column(calls, func(c *call[In, Out]) In { return c.in }))
	}
	for i, c := range calls {
		if c.err = err; err == nil {
			c.out = outs[i]
		}
		close(c.done)
	}
	q.change(func() {
		if q.free++; slow.Stop() {
			q.prompt = false
		}
	})
}
