package consumer

import (
	"context"

	"github.com/grantworker/grantworker/store/ratelimit"
)

// admitBulk waits until the fleet's ceiling on the bulk lane lets events through.
func (c *Consumer) admitBulk(ctx context.Context, events int) error {
	policy := ratelimit.PerSecond(c.opts.BulkRate)
	for ; events > 0; events -= policy.Permits {
		// With the policy in the key, replicas that disagree during a rollout do not reset each other.
		if err := c.opts.Limiter.Wait(ctx, "bulk:"+policy.String(), policy, min(events, policy.Permits)); err != nil {
			return err
		}
	}
	return nil
}
