package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/internal/breaker"
)

var (
	// ErrInvalid means a request that could never be granted: a blank key, a
	// policy that is not positive, or n outside 1 to the policy's permits.
	ErrInvalid = errors.New("ratelimit: invalid request")
	// ErrUnavailable means that Redis failed.
	ErrUnavailable = errors.New("ratelimit: redis is unavailable")
)

// Limiter keeps a bucket of permits for each key. It is safe for concurrent use
// and needs no closing.
type Limiter struct {
	local  local
	remote *remote // nil for the local backend
}

// NewLocal returns a Limiter whose limits hold among its own callers.
func NewLocal() *Limiter { return new(Limiter) }

// RedisOptions configures [NewRedis].
type RedisOptions struct {
	// Namespace keeps users of one server apart; default "default". On a
	// Cluster, a namespace's limits all live in one slot.
	Namespace string
	// Timeout bounds each call to Redis; default 250 ms. A Cluster or Ring
	// client must be built with ContextTimeoutEnabled, or its own ReadTimeout
	// applies instead.
	Timeout time.Duration
	// BestEffort falls back to the local backend while Redis is away, without
	// waiting for it, so that n processes allow up to n times the policy.
	// Otherwise a failure is [ErrUnavailable].
	BestEffort bool
	// Prefetch spares a generous limit most of its round trips. While a bucket
	// is over half full, a call takes an extra thousandth of the policy's permits,
	// and hands those out from memory for up to one interval. The limit is then
	// exact to within that thousandth for each process.
	Prefetch bool
}

// NewRedis returns a Limiter whose limits are shared by all processes that use
// the same namespace on a single server, a Sentinel group or a Cluster.
func NewRedis(client redis.UniversalClient, opts RedisOptions) *Limiter {
	return &Limiter{remote: &remote{
		breaker:    breaker.New(client, opts.Namespace, "limit", opts.Timeout),
		bestEffort: opts.BestEffort,
		prefetch:   opts.Prefetch,
	}}
}

// Degraded reports whether Redis is away. It never blocks: asking starts a
// check in the background, whose result a later call reports.
func (l *Limiter) Degraded() bool {
	return l.remote != nil && l.remote.breaker.Check()
}

// Problem returns Redis's error while it is away, and for a minute after it has
// refused a command for want of permission. Like Degraded, it never blocks.
func (l *Limiter) Problem() error {
	if l.remote == nil {
		return nil
	}
	return l.remote.breaker.Problem()
}

// Decision is the answer of [Limiter.Try].
type Decision struct {
	// Allowed is whether the permits were taken. If not, none was.
	Allowed bool
	// RetryAfter is how long until they will be there, if no one else takes any.
	RetryAfter time.Duration
}

// Try takes n permits from key if they are all there now.
func (l *Limiter) Try(ctx context.Context, key string, policy Policy, n int) (Decision, error) {
	got, err := l.reserve(ctx, request{key: key, policy: policy, n: n})
	return Decision{Allowed: got.taken, RetryAfter: got.delay}, err
}

// Wait takes n permits from key, and returns once they are due. Waiters are
// served in order, so small requests cannot starve a large one.
//
// If ctx's deadline comes before the permits would, Wait takes none and fails
// at once, with an error that matches [context.DeadlineExceeded]. If ctx is
// cancelled, it gives back those that later waiters are not queued behind.
func (l *Limiter) Wait(ctx context.Context, key string, policy Policy, n int) error {
	req := request{key: key, policy: policy, n: n, patience: math.MaxInt64}
	if deadline, ok := ctx.Deadline(); ok {
		req.patience = max(time.Until(deadline), 0)
	}
	got, err := l.reserve(ctx, req)
	switch {
	case err != nil:
		return err
	case !got.taken:
		return fmt.Errorf("ratelimit: %d permits at %s are %s away: %w", n, policy, got.delay, context.DeadlineExceeded)
	case got.delay > 0 && !backoff.Sleep(ctx, got.delay):
		got.giveBack()
		return ctx.Err()
	}
	return nil
}

// A request asks for n permits that are due within patience.
type request struct {
	key      string
	policy   Policy
	n        int
	patience time.Duration
}

type reservation struct {
	taken    bool
	delay    time.Duration // until the permits are due, or would be
	giveBack func()        // set if taken with a delay
}

func (l *Limiter) reserve(ctx context.Context, req request) (reservation, error) {
	if err := req.validate(); err != nil {
		return reservation{}, err
	}
	if err := ctx.Err(); err != nil {
		return reservation{}, err
	}
	if l.remote != nil {
		got, err := l.reserveShared(ctx, req)
		if err == nil {
			return got, nil
		}
		if !l.remote.bestEffort {
			return reservation{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	return l.local.reserve(req), nil
}

// validate leaves the key out of its errors, since it may be a credential.
func (r request) validate() error {
	switch {
	case strings.TrimSpace(r.key) == "":
		return fmt.Errorf("%w: the key is blank; name what to limit", ErrInvalid)
	case r.policy.Permits <= 0 || r.policy.Interval <= 0:
		return fmt.Errorf("%w: policy %s allows nothing; give positive permits and a positive interval", ErrInvalid, r.policy)
	case r.n <= 0 || r.n > r.policy.Permits:
		return fmt.Errorf("%w: %d permits under policy %s; take 1 to %d at a time", ErrInvalid, r.n, r.policy, r.policy.Permits)
	}
	return nil
}
