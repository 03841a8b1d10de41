package lock

import (
	"context"
	"fmt"
	"time"
)

// Wait says how long to wait for busy keys. It is one budget for all the keys
// of a call, and does not bound the function.
type Wait time.Duration

const (
	// NoWait gives up at once if a key is busy.
	NoWait Wait = 0
	// Forever waits until the context ends.
	Forever Wait = -1
)

// Within waits for at most d. Zero or less is [NoWait].
func Within(d time.Duration) Wait { return Wait(max(d, 0)) }

// budget is a Wait that has started.
type budget struct {
	wait  Wait
	start time.Time
}

func (b budget) spent() bool {
	return b.wait != Forever && time.Since(b.start) >= time.Duration(b.wait)
}

// await waits for ready, and reports whether it came before the budget or ctx ended.
func await[T any](ctx context.Context, b budget, ready <-chan T) bool {
	var expired <-chan time.Time
	if b.wait != Forever {
		expired = time.After(time.Duration(b.wait) - time.Since(b.start))
	}
	select {
	case <-ready:
		return true
	case <-expired:
	case <-ctx.Done():
	}
	return false
}

// notObtained names the keys, or the first of them, and why the wait ended.
func notObtained(ctx context.Context, keys ...string) error {
	what := fmt.Sprintf("%q", keys[0])
	if len(keys) > 1 {
		what += fmt.Sprintf(" or one of %d more", len(keys)-1)
	}
	if err := ctx.Err(); err != nil {
		return explain(ctx, fmt.Errorf("%w: waiting for %s: %w", ErrNotObtained, what, err))
	}
	return fmt.Errorf("%w: %s is busy", ErrNotObtained, what)
}
