// Package cache is a cache-aside on Redis that does not write back stale values.
//
// Read through [Cache.Get], and call [Cache.Invalidate] after each commit and
// before telling anyone of it:
//
//	page, err := c.Get(ctx, uid, func(ctx context.Context) ([]byte, error) { return query(ctx, uid) })
//	...
//	c.Invalidate(ctx, uid)
//
// # Freshness
//
// Once Invalidate has reached Redis, no Get that starts later, in any process,
// returns a value whose load began before it. A miss leaves a fill lease under
// the key. An invalidation deletes the lease, a load's result is stored only if
// its lease is still there, and callers share a load only if they saw the same
// lease. This needs a client that reads from the primary, as is the default.
//
// # When Redis fails
//
// No Redis failure reaches a caller. While Redis is away, each Get runs its own
// load, without waiting for Redis.
//
// An invalidation can be lost in an outage. The process that lost it serves
// nothing from the cache until Redis is back and it has invalidated everything,
// for all processes. If it dies first, or is alone in not reaching Redis, or a
// failover undoes the deletion, others may serve the old value for at most the
// TTL (default 30 s), counted from before its load began. So never decide a
// write from a cached value.
package cache
