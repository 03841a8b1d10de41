// Package drill runs a fleet of real workers through seeded faults, and checks
// that every event was settled exactly once. docs/drill.md describes it.
package drill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/drill/checker"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// Options describe a drill.
type Options struct {
	Seed           uint64
	Events, Faults int
	// Only names the kinds of fault to use; none means all.
	Only []string
	// Alone has every fault strike by itself, to time more recoveries.
	Alone bool
	// BuildFlags are passed to the `go build` that makes the worker.
	BuildFlags []string
	// Dir is where the drill makes its folder; "" means the temporary folder.
	Dir string
	// Keep leaves the folder in place, with the servers' data.
	Keep bool
	// Progress gets a line for each step.
	Progress io.Writer
}

type drill struct {
	*rig
	events   *workload.Generator
	began    time.Time
	progress *log.Logger
	// journal has the time of day, to be read beside the other logs.
	journal *log.Logger

	confirmed atomic.Int64
	// finish is when the faults are expected to be over, in Unix nanoseconds, or 0 once they are.
	finish atomic.Int64

	recording sync.Mutex
	report    *Report
	requests  []workload.Request
	cases     []*workload.Case
	leavers   []*workload.Leaver
	outages   []workload.Outage
}

// Run carries out a drill. What goes wrong in it is in the report; an error
// means that it could not begin, or that ctx ended. No process outlives it, and
// no file unless the report names a folder.
func Run(ctx context.Context, opts Options) (*Report, error) {
	rounds, err := plan(opts)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(opts.Dir, "grantworker-drill-")
	if err != nil {
		return nil, err
	}
	d := &drill{
		rig:    &rig{data: filepath.Join(dir, "data"), logs: dir, size: opts.Events, probes: probes{sent: map[workload.Key]*workload.Boundary{}}},
		events: workload.New(opts.Seed, opts.Events), began: time.Now(), progress: log.New(opts.Progress, "", 0),
		report: &Report{Seed: opts.Seed, Faults: map[string]int{}},
	}
	report := d.report
	report.Failure = d.run(ctx, opts, rounds)
	d.close()
	report.Events, report.Exits, report.Took = int(d.confirmed.Load()), d.exits, time.Since(d.began)

	switch {
	case opts.Keep:
		report.Folder = dir
	case ctx.Err() != nil || report.Correct() && report.Prompt():
		err = os.RemoveAll(dir)
	default:
		report.Folder, err = dir, os.RemoveAll(d.data)
	}
	return report, errors.Join(context.Cause(ctx), err)
}

func (d *drill) run(ctx context.Context, opts Options, rounds []round) error {
	journal, err := os.Create(filepath.Join(d.logs, "drill.log"))
	if err != nil {
		return err
	}
	defer journal.Close()
	d.journal = log.New(journal, "", log.Ltime|log.Lmicroseconds)
	d.logf("seed %d: building the worker", opts.Seed)
	if err := d.start(ctx, opts.BuildFlags); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	state := checker.NewState()
	finishListening, err := d.nats.listen(ctx, state)
	if err != nil {
		return err
	}
	if err := d.work(ctx, rounds); err != nil {
		return err
	}
	d.logf("waiting for the fleet to finish")
	// What a fleet that never finishes has left undone is worth knowing too.
	stuck := errors.Join(d.awaitIdle(ctx), finishListening(ctx))
	d.logf("checking")
	return errors.Join(stuck, d.check(ctx, state))
}

func (d *drill) start(ctx context.Context, buildFlags []string) error {
	if err := os.Mkdir(d.data, 0o700); err != nil {
		return err
	}
	starting, together := errgroup.WithContext(ctx)
	starting.Go(func() error { return inTurn(together, d.startRedis, d.startDatabase) })
	starting.Go(func() error {
		if err := d.build(together, buildFlags); err != nil {
			return err
		}
		d.logf("starting the fleet")
		return d.startCluster(together)
	})
	if err := starting.Wait(); err != nil {
		return err
	}
	if err := d.command(ctx, d.postgres.url(), d.events.Catalog(), "catalog", "apply", "-"); err != nil {
		return err
	}
	return inTurn(ctx, d.startWorkers, d.nats.awaitLeaders)
}

// work publishes, spends, runs commands and strikes, all at once.
func (d *drill) work(ctx context.Context, rounds []round) error {
	pulsing, stopPulse := context.WithCancel(ctx)
	var pulses sync.WaitGroup
	pulses.Go(func() { d.sendPulses(pulsing) })
	pulses.Go(func() { d.watchPulses(pulsing) })

	d.expect(rounds)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer stopPulse()
		if err := d.strikeAll(ctx, rounds); err != nil {
			return err
		}
		return d.pulse.awaitBoth(ctx) // or the last stall would be cut short
	})
	tasks.Go(func() error { return d.publish(ctx) })
	tasks.Go(func() error { return d.support(ctx) })
	tasks.Go(func() error { return d.leave(ctx) })
	for spender := range workload.Spenders {
		tasks.Go(func() error { return d.spend(ctx, spender) })
	}
	err := tasks.Wait()
	pulses.Wait()
	d.report.Stall = d.pulse.longest
	d.report.count(d.requests)
	return err
}

func (d *drill) check(ctx context.Context, state *checker.State) error {
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	db, err := pgx.Connect(ctx, d.postgres.url())
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	if err := state.ReadDatabase(ctx, db); err != nil {
		return err
	}
	script := &d.events.Script
	maps.Copy(script.Boundaries, d.pulse.sent)
	maps.Copy(script.Boundaries, d.probes.sent)
	for _, c := range d.cases {
		script.AddCase(c)
	}
	for _, r := range d.requests {
		script.AddRequest(r)
	}
	script.Outages, script.Leavers = d.outages, d.leavers
	verdict := checker.Check(script, state)
	d.report.Verdict, d.report.Failed = &verdict, len(state.Failed)
	d.report.Audit = d.command(ctx, d.postgres.url(), "", "audit")
	return nil
}

func (d *drill) record(change func(*Report)) {
	d.recording.Lock()
	defer d.recording.Unlock()
	change(d.report)
}

func (d *drill) logf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	d.journal.Print(text)
	d.progress.Printf("%6.1fs %9d events  %s", time.Since(d.began).Seconds(), d.confirmed.Load(), text)
}
