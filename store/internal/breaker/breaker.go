// Package breaker tracks whether Redis is answering, so that an outage costs
// its callers one time-out rather than one each.
package breaker

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultTimeout = 250 * time.Millisecond
	probeEvery     = 250 * time.Millisecond
)

// ErrAway is what Call returns in place of asking a Redis that is away.
var ErrAway = errors.New("redis is not answering")

var errTooOld = errors.New("the server has no SET KEEPTTL; Redis must be 6.0 or later")

// Client is the commands that the store's packages send. Keeping a whole [redis.UniversalClient]
// in a field would add a second to the compiling of every package that can reach it.
type Client interface {
	redis.Scripter
	Del(ctx context.Context, keys ...string) *redis.IntCmd
	MGet(ctx context.Context, keys ...string) *redis.SliceCmd
	SetArgs(ctx context.Context, key string, value any, a redis.SetArgs) *redis.StatusCmd
}

// Breaker guards the calls that one package makes to one Redis hash slot. It
// runs on timers, so it needs no closing: probing stops when Redis answers or
// the client is closed.
type Breaker struct {
	// Client is the client to make guarded calls with.
	Client Client
	// Prefix starts every key. It is a hash tag, so that multi-key commands
	// work on a Cluster and the probe reaches the node that matters.
	Prefix string
	// OnReturn, if set before first use, runs after each probe that succeeds.
	OnReturn func()

	timeout time.Duration
	away    atomic.Bool
	failure atomic.Pointer[failure]
	probing atomic.Bool
	born    time.Time
	heardAt atomic.Int64 // nanoseconds after born
}

// New returns a Breaker for the keys of one kind ("lock", "cache") in a
// namespace. An empty namespace and a timeout of zero or less get defaults.
func New(client redis.UniversalClient, namespace, kind string, timeout time.Duration) *Breaker {
	if timeout <= 0 {
		timeout = defaultTimeout
	}
	if c, ok := client.(*redis.Client); ok && !c.Options().ContextTimeoutEnabled {
		client = c.WithTimeout(timeout) // shares the pool
	}
	// A closing brace would end the hash tag early, or leave it empty.
	namespace = strings.NewReplacer("%", "%25", "}", "%7D").Replace(cmp.Or(namespace, "default"))
	return &Breaker{
		Client:  client,
		Prefix:  "{" + namespace + ":" + kind + "}:",
		timeout: timeout,
		born:    time.Now().Add(-probeEvery),
	}
}

// Call is Force, unless Redis is known to be away.
func (b *Breaker) Call(ctx context.Context, call func(context.Context) error) error {
	if b.away.Load() {
		return ErrAway
	}
	return b.Force(ctx, call)
}

// Force runs call under the timeout; any error marks Redis as away. The end of
// ctx does not interrupt it: a write abandoned halfway has an unknown outcome,
// and one impatient caller says nothing about Redis.
func (b *Breaker) Force(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.timeout)
	defer cancel()
	err := call(ctx)
	if err != nil {
		b.note(err)
		b.away.Store(true)
		b.probeAfter(probeEvery)
	}
	return err
}

// Away reports whether Redis is known to be away.
func (b *Breaker) Away() bool { return b.away.Load() }

// Check is Away for health reports. It also starts a probe in the background,
// so that asking again shows an outage that no call has met.
func (b *Breaker) Check() bool {
	if time.Since(b.born)-time.Duration(b.heardAt.Load()) >= probeEvery {
		b.probeAfter(0)
	}
	return b.away.Load()
}

func (b *Breaker) probeAfter(delay time.Duration) {
	if b.probing.CompareAndSwap(false, true) {
		time.AfterFunc(delay, b.probe)
	}
}

// probe writes, because a server that is full or read-only still answers PING.
func (b *Breaker) probe() {
	ctx, cancel := context.WithTimeout(context.Background(), b.timeout)
	defer cancel()
	err := b.tryWrite(ctx)
	b.heardAt.Store(int64(time.Since(b.born)))
	if err != nil {
		b.note(err)
	}
	b.away.Store(err != nil)
	if errors.Is(err, redis.ErrClosed) {
		return // probing stays set, so none starts again
	}
	b.probing.Store(false)
	// Read again: a call may have failed while this probe kept it from starting one.
	if b.away.Load() {
		b.probeAfter(probeEvery)
	} else if b.OnReturn != nil {
		b.OnReturn()
	}
}

// tryWrite stores nothing, since the key never exists. It uses the newest feature
// that any caller needs, so that a server that is too old is steadily away.
func (b *Breaker) tryWrite(ctx context.Context) error {
	switch err := b.Client.SetArgs(ctx, b.Own("probe"), "", redis.SetArgs{Mode: "XX", KeepTTL: true}).Err(); {
	case errors.Is(err, redis.Nil):
		return nil
	case redis.HasErrorPrefix(err, "syntax error"):
		return errTooOld
	default:
		return err
	}
}

// Own returns a key in the same slot that no caller's key can collide with.
func (b *Breaker) Own(name string) string {
	return strings.TrimSuffix(b.Prefix, ":") + name
}

// Keys returns keys with the prefix before each, in two allocations.
func (b *Breaker) Keys(keys []string) []string {
	size := len(keys) * len(b.Prefix)
	for _, key := range keys {
		size += len(key)
	}
	var text strings.Builder
	text.Grow(size)
	names := make([]string, len(keys))
	for i, key := range keys {
		start := text.Len()
		text.WriteString(b.Prefix)
		text.WriteString(key)
		names[i] = text.String()[start:]
	}
	return names
}
