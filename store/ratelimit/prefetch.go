package ratelimit

import (
	"context"
	"time"
)

// prefetchShare is the part of a policy's permits that a process may take ahead.
const prefetchShare = 1000

// prefetched is permits that Redis has granted and no caller has had yet.
type prefetched struct {
	permits int
	expires time.Time
	// fetching is closed when the call that fetches more has ended. Only one does at a time,
	// which bounds how many a process holds.
	fetching chan struct{}
}

// reserveShared takes the prefetched permits first, and the rest from Redis.
func (l *Limiter) reserveShared(ctx context.Context, req request) (reservation, error) {
	extra := req.policy.Permits / prefetchShare
	if !l.remote.prefetch {
		got, _, err := l.remote.reserve(ctx, req, 0)
		return got, err
	}

	b := l.local.lock(req.key, req.policy)
	// A burst shares the round trips that prefetch, for as long as those bring anything.
	for b.prefetched.permits < req.n && req.n <= extra && b.prefetched.fetching != nil {
		fetching, before := b.prefetched.fetching, b.prefetched.expires
		b.mu.Unlock()
		<-fetching // Redis's time-out bounds this.
		if b = l.local.lock(req.key, req.policy); b.prefetched.expires.Equal(before) {
			break
		}
	}
	if time.Now().After(b.prefetched.expires) {
		b.prefetched.permits = 0
	}
	fromMemory := min(req.n, b.prefetched.permits)
	b.prefetched.permits -= fromMemory
	if req.n -= fromMemory; req.n == 0 {
		b.mu.Unlock()
		return reservation{taken: true}, nil
	}
	fetches := b.prefetched.fetching == nil
	if fetches {
		b.prefetched.fetching = make(chan struct{})
		defer close(b.prefetched.fetching)
	} else {
		extra = 0
	}
	b.mu.Unlock()

	got, fetched, err := l.remote.reserve(ctx, req, extra)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.policy == req.policy {
		if fetches {
			b.prefetched.fetching = nil
		}
		if !got.taken {
			b.prefetched.permits += fromMemory
		}
		if fetched > 0 {
			b.prefetched.permits += fetched
			b.prefetched.expires = time.Now().Add(req.policy.Interval)
		}
	}
	return got, err
}
