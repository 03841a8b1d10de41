package ratelimit

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/store/internal/breaker"
)

// A bucket is four packed doubles: its policy's permits and interval (ns), its
// tokens, which are negative while waiters are queued, and when it had them (µs).
var (
	// ARGV: permits, interval, n, patience (µs), extra. It returns whether n were
	// taken, the delay (µs), when they are due, and how many extra were taken.
	takeScript = redis.NewScript(`
local permits, interval, n, extra = ARGV[1] + 0, ARGV[2] + 0, ARGV[3] + 0, ARGV[5] + 0
local each = interval / 1000 / permits
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local tokens = permits
local state = redis.call('GET', KEYS[1])
if state then
	local p, i, had, at = struct.unpack('<dddd', state)
	if p == permits and i == interval then
		tokens = math.min(permits, had + math.max(0, now - at) / each)
	end
end
tokens = tokens - n
local delay = math.max(0, math.ceil(-tokens * each))
if delay > ARGV[4] + 0 then return {0, delay, 0, 0} end
if tokens - extra < permits / 2 then extra = 0 end
tokens = tokens - extra
redis.call('SET', KEYS[1], struct.pack('<dddd', permits, interval, tokens, now),
	'PX', math.ceil((permits - tokens) * each / 1000) + 1)
return {1, delay, now + delay, extra}`)

	// ARGV: permits, interval, n, due (µs). Permits promised to later waiters
	// stay taken: giving those back would let two waiters go at once.
	giveBackScript = redis.NewScript(`
local state = redis.call('GET', KEYS[1])
if not state then return 0 end
local permits, interval, tokens, at = struct.unpack('<dddd', state)
local n, due = ARGV[3] + 0, ARGV[4] + 0
if permits ~= ARGV[1] + 0 or interval ~= ARGV[2] + 0 or at > due then return 0 end
local later = math.max(0, -tokens - (due - at) / (interval / 1000 / permits))
tokens = tokens + math.max(0, n - later)
redis.call('SET', KEYS[1], struct.pack('<dddd', permits, interval, tokens, at), 'KEEPTTL')
return 1`)
)

type remote struct {
	breaker    *breaker.Breaker
	bestEffort bool
	prefetch   bool
}

// reserve also takes extra permits if the bucket can spare them, and says how many it got.
func (m *remote) reserve(ctx context.Context, req request, extra int) (reservation, int, error) {
	if m.bestEffort && m.breaker.Away() {
		return reservation{}, 0, breaker.ErrAway
	}
	keys := []string{m.breaker.Prefix + req.key}
	permits, interval := req.policy.Permits, req.policy.Interval.Nanoseconds()
	var reply []int64
	err := m.breaker.Force(ctx, func(ctx context.Context) (err error) {
		reply, err = takeScript.Run(ctx, m.breaker.Client, keys, permits, interval, req.n, req.patience.Microseconds(), extra).Int64Slice()
		return err
	})
	if err != nil {
		return reservation{}, 0, err
	}
	got := reservation{taken: reply[0] == 1, delay: duration(float64(reply[1]) * float64(time.Microsecond))}
	if got.taken && got.delay > 0 {
		due := reply[2]
		got.giveBack = func() {
			// A failure only leaves the permits unused.
			_ = m.breaker.Call(ctx, func(ctx context.Context) error {
				return giveBackScript.Run(ctx, m.breaker.Client, keys, permits, interval, req.n, due).Err()
			})
		}
	}
	return got, int(reply[3]), nil
}
