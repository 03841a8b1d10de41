package cache

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/redis/go-redis/v9"
)

// An entry is what Redis holds under a key: the epoch it was made in, then "v"
// and the value, or "l" and a random token, which is a fill lease. It counts only
// while the epoch key holds the same epoch, so deleting that key empties the cache.
type entry string

const epochLen = 16

func (e entry) value() (string, bool) { return strings.CutPrefix(string(e[epochLen:]), "v") }

var (
	// KEYS: epoch, entry. ARGV: an epoch in case there is none, a token, the TTL.
	// It returns the entry, after making it a lease if it was missing or outdated.
	leaseScript = redis.NewScript(`
local epoch = redis.call('GET', KEYS[1])
if not epoch then
	epoch = ARGV[1]
	redis.call('SET', KEYS[1], epoch)
end
local entry = redis.call('GET', KEYS[2])
if not entry or entry:sub(1, #epoch) ~= epoch then
	entry = epoch .. 'l' .. ARGV[2]
	redis.call('SET', KEYS[2], entry, 'PX', ARGV[3])
end
return entry`)

	// ARGV: the lease, the new entry. The value inherits the lease's expiry, so
	// that a slow load does not stretch the bound on staleness.
	fillScript = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL')
return 1`)
)

// lookUp returns the value under name, or else the lease to fill it with. Any
// process may fill under a lease that it has seen, so none waits for another.
func (c *Cache) lookUp(ctx context.Context, name string) (entry, error) {
	epoch, found, err := c.read(ctx, name)
	if err != nil || (len(found) > epochLen && found[:epochLen] == epoch) {
		return entry(found), err
	}
	err = c.call(ctx, func(ctx context.Context) (err error) {
		found, err = leaseScript.Run(ctx, c.breaker.Client, []string{c.epochKey, name},
			rand.Text()[:epochLen], c.leaseMark()+rand.Text(), c.ttl.Milliseconds()).Text()
		return err
	})
	return entry(found), err
}

// leaseMark begins the token of a lease, and says how long that was made to last.
func (c *Cache) leaseMark() string { return c.ttl.String() + ":" }

// fill stores value, unless an invalidation has removed the lease.
func (c *Cache) fill(ctx context.Context, name string, lease entry, value []byte) {
	filled := string(lease[:epochLen]) + "v" + string(value)
	_ = c.call(ctx, func(ctx context.Context) error { // a failure is only a later miss
		return fillScript.Run(ctx, c.breaker.Client, []string{name}, string(lease), filled).Err()
	})
}
