package drill

import (
	"context"
	"fmt"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// leave erases one user after another, until the faults are over.
func (d *drill) leave(ctx context.Context) error {
	random := rand.New(rand.NewPCG(d.report.Seed, 4+workload.Spenders))
	for n := 0; d.finish.Load() != 0; n++ {
		l := workload.NewLeaver(n)
		if err := d.erase(ctx, l, random); err != nil {
			return err
		}
		d.record(func(r *Report) { d.leavers, r.Erased = append(d.leavers, l), r.Erased+1 })
		backoff.Sleep(ctx, 2*caseEvery)
	}
	return nil
}

func (d *drill) erase(ctx context.Context, l *workload.Leaver, random *rand.Rand) error {
	publish := func(ctx context.Context, messages []workload.Message) error {
		for _, m := range messages {
			if err := d.nats.publish(ctx, m); err != nil {
				return err
			}
		}
		return nil
	}
	// The orders are sent again with each try, as those of a case are.
	err := awaitFor(ctx, longPatience, "the orders of "+l.UID, func(ctx context.Context) error {
		if err := publish(ctx, l.Before); err != nil {
			return err
		}
		// A commit that the standby lacks can be seen here and then undone by a failover. Writing to
		// the log makes this look wait until the standby has what it saw.
		return d.postgres.awaitTrue(ctx, l.UID, fmt.Sprintf(`select (select count(*) from grantworker.receipts where uid = '%s')
			+ (select count(*) from grantworker.parked_events where uid = '%[1]s' and reason = 'scheduled') = %d
			from pg_logical_emit_message(true, 'drill', ''::text)`, l.UID, len(l.Before)))
	})
	for i := range l.Requests {
		r := &l.Requests[i]
		if err == nil {
			err = d.ask(ctx, r, random.IntN(replicas))
		}
		if err == nil && r.Answer != workload.Done {
			err = fmt.Errorf("the request %s was declined as %s, though its units had been granted", r.Key, r.Denial)
		}
	}
	if err != nil {
		return err
	}
	both, together := errgroup.WithContext(ctx)
	wait := rand.N(commandTakes)
	both.Go(func() error { backoff.Sleep(together, wait); return publish(together, l.During) })
	both.Go(func() error {
		return d.operate(together, []string{"user", "erase", "--uid", l.UID, "--reason", "asked by " + l.UID, "--yes"}, random)
	})
	if err := both.Wait(); err != nil {
		return err
	}
	return publish(ctx, l.After)
}
