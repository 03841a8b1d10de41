package lock

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/store/internal/breaker"
)

// MaxKeys is the most keys that one call may name.
const MaxKeys = 100_000

const (
	defaultShards = 1024
	// frontShards is for the table in front of Redis. A call to Redis outweighs any
	// wait for a shard, and a batch is fastest when its keys share one.
	frontShards  = 1
	defaultLease = 5 * time.Second
	minLease     = 10 * time.Millisecond
)

var (
	// ErrNotObtained means that the wait or the context ended first. The
	// function did not run.
	ErrNotObtained = errors.New("lock: not obtained")
	// ErrUnavailable means that Redis failed. The function did not run.
	ErrUnavailable = errors.New("lock: redis is unavailable")
	// ErrInvalidKeys means no keys, a blank one, or more than [MaxKeys].
	ErrInvalidKeys = errors.New("lock: invalid keys")
	// ErrLeaseLost is the cause with which a holder's context is cancelled once
	// another process may have its keys.
	ErrLeaseLost = errors.New("lock: lease lost")
)

// Locker hands out locks. It is safe for concurrent use and needs no closing.
type Locker struct {
	table  *table
	remote *remote // nil for the local backend
}

// LocalOptions configures [NewLocal].
type LocalOptions struct {
	// Shards is how many mutexes guard the table of held keys; default 1,024.
	// Keys that share a shard do not wait for each other's holders.
	Shards int
}

// NewLocal returns a Locker whose locks hold among its own callers. Waiters
// get a key in the order in which they asked.
func NewLocal(opts LocalOptions) *Locker {
	if opts.Shards <= 0 {
		opts.Shards = defaultShards
	}
	return &Locker{table: newTable(opts.Shards)}
}

// RedisOptions configures [NewRedis].
type RedisOptions struct {
	// Namespace keeps users of one server apart; default "default". On a
	// Cluster, a namespace's locks all live in one slot.
	Namespace string
	// Lease is how long the keys of a dead holder stay taken; default 5 s, at
	// least 10 ms. It is renewed every third of its length.
	Lease time.Duration
	// Timeout bounds each call to Redis; default 250 ms. A Cluster or Ring
	// client must be built with ContextTimeoutEnabled, or its own ReadTimeout
	// applies instead.
	Timeout time.Duration
	// BestEffort is for programs whose guarantees rest elsewhere. While Redis
	// is away, locks hold within this Locker only and no call waits for Redis;
	// a lost lease cancels nothing. Otherwise a failure is [ErrUnavailable].
	BestEffort bool
}

// NewRedis returns a Locker whose locks hold among all processes that use the
// same namespace on a single server, a Sentinel group or a Cluster.
func NewRedis(client redis.UniversalClient, opts RedisOptions) *Locker {
	if opts.Lease <= 0 {
		opts.Lease = defaultLease
	}
	guard := breaker.New(client, opts.Namespace, "lock", opts.Timeout)
	return &Locker{
		table: newTable(frontShards),
		remote: &remote{
			breaker:    guard,
			locks:      redislock.New(guard.Client),
			lease:      max(opts.Lease, minLease),
			bestEffort: opts.BestEffort,
		},
	}
}

// Degraded reports whether Redis is away. It never blocks: asking starts a
// check in the background, whose result a later call reports.
func (l *Locker) Degraded() bool {
	return l.remote != nil && l.remote.breaker.Check()
}

// Problem returns Redis's error while it is away, and for a minute after it has
// refused a command for want of permission. Like Degraded, it never blocks.
func (l *Locker) Problem() error {
	if l.remote == nil {
		return nil
	}
	return l.remote.breaker.Problem()
}

func validate(keys []string) error {
	if len(keys) > MaxKeys {
		return fmt.Errorf("%w: %d in one call, and the most is %d; split the work", ErrInvalidKeys, len(keys), MaxKeys)
	}
	for i, key := range keys {
		if strings.TrimSpace(key) == "" {
			return fmt.Errorf("%w: keys[%d] is blank; name what to lock", ErrInvalidKeys, i)
		}
	}
	return nil
}
