package drill

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// fullMessage is the most events that a message may have.
const fullMessage = 1000

// probes is what the faults have sent, for the checker.
type probes struct {
	mu   sync.Mutex
	made int
	sent map[workload.Key]*workload.Boundary
}

func (p *probes) next(f fault, orders int) *workload.Probe {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made++
	return workload.NewProbe(p.made, f.pick(workload.Lanes), orders)
}

// order publishes the messages that hold a probe's orders.
func (r *rig) order(ctx context.Context, probe *workload.Probe, messages []workload.Message) error {
	r.probes.expect(probe, nil)
	return r.nats.publishAll(ctx, messages)
}

func (r *rig) refund(ctx context.Context, probe *workload.Probe) error {
	r.probes.expect(probe, []workload.Refund{{}})
	return r.nats.publishAll(ctx, probe.Refunds())
}

func (p *probes) expect(probe *workload.Probe, refunds []workload.Refund) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range probe.Orders {
		p.sent[probe.Key(i)] = &workload.Boundary{Claims: probe.Orders[i : i+1], Refunds: refunds}
	}
}

func (c *cluster) publishAll(ctx context.Context, messages []workload.Message) error {
	sending, ctx := errgroup.WithContext(ctx)
	for _, message := range messages {
		sending.Go(func() error { return c.publish(ctx, message) })
	}
	return sending.Wait()
}

// awaitProbe waits until that many of a probe's orders have the outcome.
func (r *rig) awaitProbe(ctx context.Context, probe *workload.Probe, n int, outcome string) error {
	return awaitFor(ctx, longPatience, fmt.Sprintf("%d of the orders %s* to be %s", n, probe.Prefix, outcome), r.postgres.isTrue(fmt.Sprintf(
		`select count(*) >= %d from grantworker.receipts where source = 3 and business_id between '%s' and '%[2]s~' and outcome = '%s'`,
		n, probe.Prefix, outcome)))
}

// grant sends a probe's orders in full messages, and waits until all are granted.
func (r *rig) grant(ctx context.Context, probe *workload.Probe) error {
	if err := r.order(ctx, probe, probe.Purchases(fullMessage)); err != nil {
		return err
	}
	return r.awaitProbe(ctx, probe, len(probe.Orders), "granted")
}

// awaitRelayed waits until every result that is in the outbox now has left it.
func (r *rig) awaitRelayed(ctx context.Context) error {
	return r.postgres.awaitTrue(ctx, "the results so far to be relayed", fmt.Sprintf(
		`select not exists (select from grantworker.outbox where created_at <= '%s')`, time.Now().Format(time.RFC3339Nano)))
}
