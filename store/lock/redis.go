package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bsm/redislock"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/internal/breaker"
)

const (
	// groupSize bounds the keys of one script. Lua fails near 4,000, and Redis
	// serves no one else while it runs.
	groupSize = 1000
	// groupAttempts bounds the tries for a group whose free keys keep being taken.
	groupAttempts = 4

	minBackoff = 2 * time.Millisecond
	maxBackoff = 64 * time.Millisecond
)

// remote takes in Redis the keys that a hold already has in the table.
type remote struct {
	breaker    *breaker.Breaker
	locks      *redislock.Client
	lease      time.Duration
	bestEffort bool
	// crowded is whether the last group had busy keys. The next is then likely to
	// be refused too, and looking first costs less than a refusal.
	crowded atomic.Bool
}

// skipped reports whether calls are going on without Redis.
func (m *remote) skipped() bool { return m.bestEffort && m.breaker.Away() }

// failed is what a Redis failure means to the caller.
func (m *remote) failed(err error) error {
	if m.bestEffort {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// obtainAll gets all of h's keys. It holds none in Redis while it waits, so
// processes cannot deadlock.
func (m *remote) obtainAll(ctx context.Context, h *hold, b budget) error {
	names := m.breaker.Keys(h.keys)
	for delays := backoff.New(minBackoff, maxBackoff); !m.skipped(); {
		obtained := true
		for group := range slices.Chunk(names, groupSize) {
			var err error
			if obtained, err = m.obtain(ctx, h, group); err != nil {
				return m.failed(err)
			}
			if !obtained {
				break
			}
		}
		if obtained {
			h.exclusive = true
			return nil
		}
		if h.lease != nil {
			h.lease.release(ctx)
			h.lease = nil
		}
		if b.spent() {
			return notObtained(ctx, h.keys...)
		}
		// A budget that ends during the pause still gets a last try.
		await(ctx, b, time.After(delays.NextBackOff()))
		if ctx.Err() != nil {
			return notObtained(ctx, h.keys...)
		}
	}
	return nil
}

// obtainFree gets those of h's keys that are free, and marks the others by
// their index. It returns nil if there are no others.
func (m *remote) obtainFree(ctx context.Context, h *hold) ([]bool, error) {
	if m.skipped() {
		return nil, nil
	}
	names := m.breaker.Keys(h.keys)
	var busy []bool
	for start := 0; start < len(names); start += groupSize {
		end := min(start+groupSize, len(names))
		var obtained bool
		var err error
		if !m.crowded.Load() {
			obtained, err = m.obtain(ctx, h, names[start:end])
		}
		if err == nil && !obtained {
			if busy == nil {
				busy = make([]bool, len(names))
			}
			err = m.obtainAround(ctx, h, names[start:end], busy[start:end])
		}
		if err != nil {
			return busy, m.failed(err)
		}
	}
	h.exclusive = true
	return busy, nil
}

// obtainAround looks for a group's busy keys, since a refusal does not name
// them. It marks those and gets the rest.
func (m *remote) obtainAround(ctx context.Context, h *hold, group []string, busy []bool) error {
	for range groupAttempts {
		var tokens []any
		err := m.breaker.Force(ctx, func(ctx context.Context) (err error) {
			tokens, err = m.breaker.Client.MGet(ctx, group...).Result()
			return err
		})
		if err != nil {
			return err
		}
		free := make([]string, 0, len(group))
		for i, token := range tokens {
			if busy[i] = token != nil; !busy[i] {
				free = append(free, group[i])
			}
		}
		m.crowded.Store(len(free) < len(group))
		if len(free) == 0 {
			return nil
		}
		if obtained, err := m.obtain(ctx, h, free); obtained || err != nil {
			return err
		}
	}
	for i := range busy {
		busy[i] = true
	}
	return nil
}

// obtain tries once for a whole group, and adds it to h's lease. If the reply
// is lost, the keys stay taken for one lease.
func (m *remote) obtain(ctx context.Context, h *hold, group []string) (bool, error) {
	asked := time.Now()
	var got *redislock.Lock
	err := m.breaker.Force(ctx, func(ctx context.Context) (err error) {
		got, err = m.locks.ObtainMulti(ctx, group, m.lease, nil)
		return unless(err, redislock.ErrNotObtained)
	})
	if got == nil {
		return false, err
	}
	if h.lease == nil {
		h.lease = &lease{remote: m, hold: h, expires: asked.Add(m.lease)}
	}
	h.lease.groups = append(h.lease.groups, got)
	return true, nil
}

// unless drops an error that is an answer from Redis, not a failure of it.
func unless(err, answer error) error {
	if errors.Is(err, answer) {
		return nil
	}
	return err
}
