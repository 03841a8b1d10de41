package drill

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const (
	caseEvery = time.Second
	// commandTimeout is how long an operator waits for a command before killing it.
	// They wait twice as long each further time, up to a minute, since a slow server may need that.
	commandTimeout = 5 * time.Second
	// commandTakes is about how long a command runs when nothing is wrong.
	commandTakes = 100 * time.Millisecond
)

// support works through one case after another, until the faults are over.
func (d *drill) support(ctx context.Context) error {
	random := rand.New(rand.NewPCG(d.report.Seed, 3))
	for n := 0; d.finish.Load() != 0; n++ {
		c := workload.NewCase(n)
		// The order is sent again with each try, so that a worker that loses it does not hold the drill up.
		err := await(ctx, "the order of a case", func(ctx context.Context) error {
			if err := d.nats.publish(ctx, c.Message); err != nil {
				return err
			}
			return d.postgres.awaitTrue(ctx, c.Order.ID, fmt.Sprintf(`select exists (select from grantworker.receipts where business_id = '%s')`, c.Order.ID))
		})
		for _, step := range c.Steps {
			switch {
			case err != nil:
			case step.Command == nil:
				err = d.request(ctx, step.Request, random)
			default:
				err = d.operate(ctx, step.Command, random)
			}
		}
		if err != nil {
			return err
		}
		d.record(func(*Report) { d.cases = append(d.cases, c) })
		backoff.Sleep(ctx, caseEvery)
	}
	return nil
}

// operate runs a command through the workers' links until it succeeds. Half of the
// commands get a run before that, which is killed unless it is quick.
func (d *drill) operate(ctx context.Context, args []string, random *rand.Rand) error {
	run := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		databaseURL, err := d.postgres.linkedURL()
		if err == nil {
			err = d.command(ctx, databaseURL, "", args...)
		}
		if err != nil {
			d.journal.Print(err)
			d.record(func(r *Report) { r.FailedRuns++ })
		}
		return err
	}
	if random.IntN(2) == 0 {
		_ = run(time.Duration(random.Int64N(int64(2 * commandTakes))))
	}
	d.record(func(r *Report) { r.Commands++ })
	timeout := commandTimeout
	return awaitFor(ctx, longPatience, strings.Join(args, " "), func(context.Context) error {
		began := time.Now()
		err := run(timeout)
		if time.Since(began) >= timeout {
			timeout = min(2*timeout, time.Minute)
		}
		if err != nil {
			backoff.Sleep(ctx, 2*commandTakes) // Starting processes without a pause would starve the fleet.
		}
		return err
	})
}
