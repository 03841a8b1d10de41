package ratelimit

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// local holds this process's buckets. A sync.Map gives its memory back as keys
// go, which a plain map does not.
type local struct {
	buckets sync.Map // string to *bucket
	expiry  expiry
}

type bucket struct {
	key string

	mu         sync.Mutex
	policy     Policy
	tokens     *rate.Limiter
	prefetched prefetched
	gone       bool
}

func (l *local) reserve(req request) reservation {
	b := l.lock(req.key, req.policy)
	defer b.mu.Unlock()
	now := time.Now()
	delay := req.policy.timeFor(float64(req.n) - b.tokens.TokensAt(now))
	if delay > req.patience {
		return reservation{delay: delay}
	}
	taken := b.tokens.ReserveN(now, req.n)
	if delay == 0 {
		return reservation{taken: true}
	}
	return reservation{taken: true, delay: delay, giveBack: func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		taken.Cancel()
	}}
}

// lock returns key's bucket, locked and under policy.
func (l *local) lock(key string, policy Policy) *bucket {
	for {
		found, ok := l.buckets.Load(key)
		if !ok {
			fresh := &bucket{key: strings.Clone(key)} // key may be part of a large request
			found, _ = l.buckets.LoadOrStore(fresh.key, fresh)
		}
		b, _ := found.(*bucket)
		b.mu.Lock()
		if b.gone {
			b.mu.Unlock()
			continue
		}
		if b.tokens == nil {
			l.checkAfter(b, 0)
		}
		if b.policy != policy {
			b.policy, b.prefetched = policy, prefetched{}
			b.tokens = rate.NewLimiter(rate.Limit(float64(policy.Permits)/policy.Interval.Seconds()), policy.Permits)
		}
		return b
	}
}
