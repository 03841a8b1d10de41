package ratelimit

import (
	"sync"
	"time"
)

const sweepEvery = time.Second

// expiry files each bucket under the sweep that could next find it full. One
// timer serves them all, and only while there are any: a timer for each would
// start a goroutine for each when many expire together.
type expiry struct {
	mu       sync.Mutex
	due      map[int64][]*bucket
	sweeps   int64
	sweeping bool
}

func (l *local) checkAfter(b *bucket, delay time.Duration) {
	e := &l.expiry
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.sweeping {
		e.sweeping, e.due = true, make(map[int64][]*bucket)
		time.AfterFunc(sweepEvery, l.sweep)
	}
	sweep := e.sweeps + 1 + int64(delay/sweepEvery)
	e.due[sweep] = append(e.due[sweep], b)
}

func (l *local) sweep() {
	e := &l.expiry
	e.mu.Lock()
	e.sweeps++
	due := e.due[e.sweeps]
	delete(e.due, e.sweeps)
	e.mu.Unlock()

	for _, b := range due {
		l.expire(b)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sweeping = len(e.due) > 0; e.sweeping {
		time.AfterFunc(sweepEvery, l.sweep)
	}
}

// expire forgets b if a new bucket would be no different.
func (l *local) expire(b *bucket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := b.policy.timeFor(float64(b.policy.Permits) - b.tokens.Tokens())
	if left = max(left, time.Until(b.prefetched.expires)); left > 0 {
		l.checkAfter(b, left)
		return
	}
	b.gone = true
	l.buckets.Delete(b.key)
}
