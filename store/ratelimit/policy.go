package ratelimit

import (
	"fmt"
	"math"
	"time"
)

// Policy allows Permits in each Interval. Both must be positive.
type Policy struct {
	Permits  int
	Interval time.Duration
}

// PerSecond allows permits in each second.
func PerSecond(permits int) Policy { return Policy{Permits: permits, Interval: time.Second} }

// String returns the policy as in "100/1s".
func (p Policy) String() string { return fmt.Sprintf("%d/%s", p.Permits, p.Interval) }

// timeFor is how long the bucket takes to gain permits.
func (p Policy) timeFor(permits float64) time.Duration {
	return duration(permits / float64(p.Permits) * float64(p.Interval))
}

// duration rounds up, and keeps an absurd wait from overflowing into a short one.
func duration(nanoseconds float64) time.Duration {
	return time.Duration(math.Ceil(min(max(nanoseconds, 0), 1<<62)))
}
