package ratelimit

import (
	"context"
	"time"
)

// prefetchShare is the part of a policy's permits that a process may take ahead.
const prefetchShare = 1000

// stock is permits that Redis has granted and no caller has had yet.
type stock struct {
	permits int
	expires time.Time
	// fetching is closed when the call that restocks has ended. One at a time does,
	// which bounds the stock.
	fetching chan struct{}
}

// reserveShared takes permits from the stock, and what that lacks from Redis.
func (l *Limiter) reserveShared(ctx context.Context, req request) (reservation, error) {
	extra := req.policy.Permits / prefetchShare
	if !l.remote.prefetch {
		got, _, err := l.remote.reserve(ctx, req, 0)
		return got, err
	}

	b := l.local.lock(req.key, req.policy)
	// A burst shares the round trips that restock, for as long as those bring anything.
	for b.stock.permits < req.n && req.n <= extra && b.stock.fetching != nil {
		fetching, before := b.stock.fetching, b.stock.expires
		b.mu.Unlock()
		<-fetching // Redis's time-out bounds this.
		if b = l.local.lock(req.key, req.policy); b.stock.expires.Equal(before) {
			break
		}
	}
	if time.Now().After(b.stock.expires) {
		b.stock.permits = 0
	}
	stocked := min(req.n, b.stock.permits)
	b.stock.permits -= stocked
	if req.n -= stocked; req.n == 0 {
		b.mu.Unlock()
		return reservation{taken: true}, nil
	}
	restock := b.stock.fetching == nil
	if restock {
		b.stock.fetching = make(chan struct{})
		defer close(b.stock.fetching)
	} else {
		extra = 0
	}
	b.mu.Unlock()

	got, fetched, err := l.remote.reserve(ctx, req, extra)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.policy == req.policy {
		if restock {
			b.stock.fetching = nil
		}
		if !got.taken {
			b.stock.permits += stocked
		}
		if fetched > 0 {
			b.stock.permits += fetched
			b.stock.expires = time.Now().Add(req.policy.Interval)
		}
	}
	return got, err
}
