package drill

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// strikeAll carries out the plan, and keeps d.finish at the time when it expects to be done.
func (d *drill) strikeAll(ctx context.Context, rounds []round) error {
	defer d.finish.Store(0)
	for i, current := range rounds {
		d.expect(rounds[i:])
		tracks, ctx := errgroup.WithContext(ctx)
		for _, track := range current {
			tracks.Go(func() error {
				for _, f := range track {
					if err := d.strike(ctx, f); err != nil {
						return fmt.Errorf("%s: %w", f.name, err)
					}
				}
				return nil
			})
		}
		if err := tracks.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (d *drill) expect(rounds []round) {
	finish := time.Now()
	for _, r := range rounds {
		finish = finish.Add(r.estimate())
	}
	d.finish.Store(finish.UnixNano())
}

func (d *drill) strike(ctx context.Context, f fault) error {
	if f.timed {
		if err := d.awaitCalm(ctx); err != nil {
			return err
		}
	}
	if !backoff.Sleep(ctx, f.pause) {
		return context.Cause(ctx)
	}
	d.logf("%s", f.name)
	began := time.Now()
	if err := f.strike(d.rig, ctx, f); err != nil {
		return err
	}
	d.journal.Printf("%s is over after %s", f.name, time.Since(began).Round(time.Millisecond))
	d.record(func(r *Report) { r.Faults[f.name]++ })
	if f.timed {
		if err := d.timeRecovery(ctx, f); err != nil {
			return err
		}
	}
	if f.timed && f.timing == resume {
		d.record(func(*Report) {
			d.outages = append(d.outages, workload.Outage{Name: f.name, From: began, To: time.Now()})
		})
	}
	if f.repair == nil {
		return nil
	}
	return f.repair(d.rig, ctx)
}

// timeRecovery begins at the server's return, or at the worker's death.
func (d *drill) timeRecovery(ctx context.Context, f fault) error {
	recovered, worst := d.pulse.awaitBoth, &d.report.Resume
	if f.timing == takeover {
		recovered, worst = d.nats.awaitAcked, &d.report.Takeover
	}
	began := time.Now()
	if err := recovered(ctx); err != nil {
		return err
	}
	took := time.Since(began)
	d.logf("  recovered in %s", took.Round(10*time.Millisecond))
	d.record(func(*Report) { worst.add(took, f.name) })
	return nil
}
