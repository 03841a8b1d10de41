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
}

type bucket struct {
	mu     sync.Mutex
	policy Policy
	tokens *rate.Limiter
	stock  stock
	expiry *time.Timer
	gone   bool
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
			key = strings.Clone(key) // it may be part of a large request
			found, _ = l.buckets.LoadOrStore(key, new(bucket))
		}
		b, _ := found.(*bucket)
		b.mu.Lock()
		if b.gone {
			b.mu.Unlock()
			continue
		}
		if b.policy != policy {
			l.reset(key, b, policy)
		}
		return b
	}
}

func (l *local) reset(key string, b *bucket, policy Policy) {
	b.policy, b.stock = policy, stock{}
	b.tokens = rate.NewLimiter(rate.Limit(float64(policy.Permits)/policy.Interval.Seconds()), policy.Permits)
	first := min(policy.Interval, time.Second)
	if b.expiry == nil {
		b.expiry = time.AfterFunc(first, func() { l.expire(key, b) })
	} else {
		b.expiry.Reset(first)
	}
}

// expire forgets b if a new bucket would be no different, or else looks again
// when that could be so.
func (l *local) expire(key string, b *bucket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := b.policy.timeFor(float64(b.policy.Permits) - b.tokens.Tokens())
	if left = max(left, time.Until(b.stock.expires)); left > 0 {
		b.expiry.Reset(max(left, 100*time.Millisecond))
		return
	}
	b.gone = true
	l.buckets.CompareAndDelete(key, b)
}
