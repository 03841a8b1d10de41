// Package backoff spaces out retries. It imports nothing of the project, so
// every layer may use it.
package backoff

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Delays gives the waits between the tries of one piece of work.
type Delays struct{ backoff.ExponentialBackOff }

// New returns delays that double from shortest to longest. Each is cut at random
// by up to half, so that replicas do not retry in step.
func New(shortest, longest time.Duration) *Delays {
	// The library varies an interval both ways, so it gets the middle of the range.
	return &Delays{backoff.ExponentialBackOff{
		InitialInterval: min(shortest, longest) * 3 / 4, MaxInterval: longest * 3 / 4,
		RandomizationFactor: 1.0 / 3, Multiplier: 2,
	}}
}

// Wait sleeps for the next delay, as [Sleep] does.
func (d *Delays) Wait(ctx context.Context) bool { return Sleep(ctx, d.NextBackOff()) }

// Sleep waits for d or until ctx ends. It reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
