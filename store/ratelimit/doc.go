// Package ratelimit limits how often something happens, for each of any number
// of keys, within one process or across many through Redis.
//
// # Taking permits
//
// Make one [Limiter] with [NewLocal] or [NewRedis] and share it. [Limiter.Try]
// answers at once, with the time to wait if the answer is no; [Limiter.Wait]
// does the waiting:
//
//	got, err := limiter.Try(ctx, caller, ratelimit.PerSecond(100), 1)
//	err = limiter.Wait(ctx, "imports", ratelimit.PerSecond(5000), len(batch))
//
// # Policies
//
// Each key is a token bucket that holds a [Policy]'s permits, starts full, and
// refills evenly over the interval. So after a rest, one interval can see twice
// the permits: the full bucket and its refill.
//
// The policy comes with every call. The same policy again does not refill the
// key; a different one resets it to full. Callers that disagree about a key's
// policy therefore keep resetting it: where they can, as during a rollout, put
// the policy in the key.
//
// A key whose bucket is full again is forgotten, so idle keys cost nothing.
//
// # Redis
//
// The Redis backend decides in one script, on the server's clock. When Redis is
// away a call fails with [ErrUnavailable] or, with [RedisOptions.BestEffort],
// each process enforces the whole policy by itself.
package ratelimit
