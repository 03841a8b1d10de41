package cache

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/store/internal/breaker"
)

const defaultTTL = 30 * time.Second

// Options configures [New].
type Options struct {
	// Namespace keeps users of one server apart; default "default". On a
	// Cluster, a namespace's entries all live in one slot.
	Namespace string
	// TTL is how long a value is kept, and so the bound on staleness after a
	// fault; default 30 s.
	TTL time.Duration
	// Timeout bounds each call to Redis; default 250 ms. A Cluster or Ring
	// client must be built with ContextTimeoutEnabled, or its own ReadTimeout
	// applies instead.
	Timeout time.Duration
}

// Cache is safe for concurrent use and needs no closing. A nil *Cache caches
// nothing: every Get loads.
type Cache struct {
	breaker  *breaker.Breaker
	ttl      time.Duration
	epochKey string
	reads    reads
	flights  flights

	// Entries are trusted only while every fault has been repaired.
	faults    atomic.Uint64
	repaired  atomic.Uint64
	repairing sync.Mutex
}

// New returns a Cache shared by all processes that use the same namespace on a
// single server, a Sentinel group or a Cluster.
func New(client redis.UniversalClient, opts Options) *Cache {
	if opts.TTL <= 0 {
		opts.TTL = defaultTTL
	}
	c := &Cache{
		breaker: breaker.New(client, opts.Namespace, "cache", opts.Timeout),
		ttl:     max(opts.TTL, time.Millisecond),
	}
	c.epochKey = c.breaker.Own("epoch")
	c.breaker.OnReturn = c.repair
	return c
}

// Get returns key's value, from load if it is not cached. Empty values are
// cached, and errors are not. The caller owns the returned bytes.
//
// Concurrent misses in one process share one load, so every load for a key must
// mean the same. Its context has the first caller's values, and ends only when
// all its callers have gone. If it panics, they all do.
func (c *Cache) Get(ctx context.Context, key string, load func(context.Context) ([]byte, error)) ([]byte, error) {
	if c == nil || c.needsRepair() {
		return load(ctx)
	}
	name := c.breaker.Prefix + key
	found, err := c.lookUp(ctx, name)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return load(ctx)
	}
	if value, ok := found.value(); ok {
		return []byte(value), nil
	}
	if !strings.HasPrefix(string(found[epochLen:]), "l"+c.leaseMark()) {
		return load(ctx) // The value would inherit another process's TTL.
	}
	return c.flights.share(ctx, found, func(ctx context.Context) ([]byte, error) {
		value, err := load(ctx)
		if err == nil {
			c.fill(ctx, name, found, value)
		}
		return value, err
	})
}

// TTL is the longest that a value which this process loads is served, counted
// from the start of its load. It is 0 for a nil Cache.
func (c *Cache) TTL() time.Duration {
	if c == nil {
		return 0
	}
	return c.ttl
}

// Degraded reports whether reads are going around Redis. It never blocks:
// asking starts a check in the background, whose result a later call reports.
func (c *Cache) Degraded() bool {
	return c != nil && (c.breaker.Check() || c.needsRepair())
}

// Problem returns Redis's error while it is away, and for a minute after it has
// refused a command for want of permission. Like Degraded, it never blocks.
func (c *Cache) Problem() error {
	if c == nil {
		return nil
	}
	return c.breaker.Problem()
}
