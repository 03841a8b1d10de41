package cache

import (
	"context"
	"slices"
)

// deleteSize bounds the keys of one DEL, during which Redis serves no one else.
const deleteSize = 2000

// Invalidate drops keys, and with them any fill in progress. It goes ahead even
// if ctx has ended, since the commit before it stands.
func (c *Cache) Invalidate(ctx context.Context, keys ...string) {
	if c == nil {
		return
	}
	for chunk := range slices.Chunk(keys, deleteSize) {
		err := c.call(ctx, func(ctx context.Context) error {
			return c.breaker.Client.Del(ctx, c.breaker.Keys(chunk)...).Err()
		})
		if err != nil {
			return // the repair covers the rest
		}
	}
}

// InvalidateAll is [Cache.Invalidate] for every key, at the cost of one.
func (c *Cache) InvalidateAll(ctx context.Context) {
	if c != nil {
		_ = c.call(ctx, c.endEpoch) // the repair does the same later
	}
}

func (c *Cache) endEpoch(ctx context.Context) error {
	return c.breaker.Client.Del(ctx, c.epochKey).Err()
}

// call runs a command. Any failure counts as a fault, not only a lost deletion, since a
// server that went away may come back from a snapshot, with entries deleted since.
func (c *Cache) call(ctx context.Context, do func(context.Context) error) error {
	err := c.breaker.Call(ctx, do)
	if err != nil {
		c.faults.Add(1)
		if !c.breaker.Away() {
			c.repair() // Redis came back just now, and that repair may have missed this fault
		}
	}
	return err
}

// needsRepair reports whether a call has failed since the cache was last emptied, so that entries may be stale.
func (c *Cache) needsRepair() bool { return c.repaired.Load() != c.faults.Load() }

// repair empties the cache for every process. If it fails, the breaker calls it again.
func (c *Cache) repair() {
	c.repairing.Lock()
	defer c.repairing.Unlock()
	faults := c.faults.Load()
	if faults != c.repaired.Load() && c.breaker.Call(context.Background(), c.endEpoch) == nil {
		c.repaired.Store(faults)
	}
}
