// Command bench measures the real binaries, on their default settings, beside
// other ways of doing the same job. Run it with `make bench`.
//
// Every run gets a new database, NATS server and Redis, and has its rows
// checked. The runs of one round follow each other, so that a slow minute of
// the machine falls on all contenders.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	usualEvents   = 300_000
	usualFileRows = 1_000_000
	usualLarge    = 10_000_000
	smallTable    = 10_000
	runLimit      = 15 * time.Minute
)

type options struct {
	only, contenders        string
	runs                    int
	events, fileRows, large int
	duration                time.Duration
	full                    bool
	seed                    uint64
	dir, chart, profile     string
	earlier                 string
	env                     []string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) == 4 && os.Args[1] == natsCommand {
		err = serveNATS(ctx, os.Args[2], os.Args[3])
	} else {
		err = run(ctx, parseFlags())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options) {
	flag.StringVar(&o.only, "only", "standard", "scenarios, separated by commas: all, "+strings.Join(scenarioNames(), ", "))
	flag.StringVar(&o.contenders, "contenders", "all", "contenders, separated by commas: all, "+strings.Join(contenderNames(), ", "))
	flag.IntVar(&o.runs, "runs", 3, "runs of each contender")
	flag.IntVar(&o.events, "events", usualEvents, "events in a backlog, and entries whose bytes are measured")
	flag.IntVar(&o.fileRows, "file-rows", usualFileRows, "rows in a file, users in the campaign, and rows that end together")
	flag.IntVar(&o.large, "large", usualLarge, "grants in the large table")
	flag.DurationVar(&o.duration, "duration", 10*time.Second, "length of a latency or API run, and of a CPU profile")
	flag.BoolVar(&o.full, "full", false, "give the slow contenders the whole backlog too")
	flag.Uint64Var(&o.seed, "seed", 1, "seed of the events")
	flag.StringVar(&o.dir, "dir", os.TempDir(), "`folder` for the servers' data, which is removed afterwards; it must be on a real disk")
	flag.Func("earlier", "compare a lone spend with the grantworker of an earlier build, in this `folder`", func(dir string) (err error) {
		if o.earlier, err = filepath.Abs(dir); err == nil {
			_, err = os.Stat(filepath.Join(o.earlier, "grantworker"))
		}
		return err
	})
	flag.StringVar(&o.chart, "chart", "", "write a chart of the standard work to this SVG `file`")
	flag.StringVar(&o.profile, "profile", "", "write the worker's profiles and Postgres's statement times to this `folder`")
	flag.Func("env", "give grantworker a setting, as `NAME=value`; may be repeated", func(setting string) error {
		o.env = append(o.env, setting)
		return nil
	})
	flag.Parse()
	return o
}

func run(ctx context.Context, o options) error {
	if o.runs < 1 || o.duration < time.Second || min(o.events, o.fileRows, o.large) < 1000 {
		return errors.New("-runs must be at least 1, -duration 1s, and -events, -file-rows and -large 1000")
	}
	chosen, trials, err := choose(o)
	if err != nil {
		return err
	}
	if o.chart != "" && !slices.Contains(trials, standard) {
		return errors.New("-chart needs the standard scenario, with grantworker among the contenders")
	}
	b, err := openBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.close()
	b.describe(os.Stdout)

	measured := results{}
	var failures []error
	for round := 1; round <= o.runs; round++ {
		for _, t := range slices.Clone(trials) {
			s, err := b.run(ctx, t)
			if ctx.Err() != nil {
				return errors.New("interrupted")
			}
			if err != nil {
				// The other trials' figures are still worth having.
				fmt.Fprintf(os.Stderr, "round %d: %s: FAILED\n", round, t)
				failures = append(failures, fmt.Errorf("%s: %w", t, err))
				trials = slices.DeleteFunc(trials, func(other *trial) bool { return other == t })
				delete(measured, t)
				continue
			}
			fmt.Fprintf(os.Stderr, "round %d: %s: %s %s\n", round, t, figure(s.value), s.unit)
			measured[t] = append(measured[t], s)
		}
	}
	measured.print(os.Stdout, trials, chosen)
	if o.chart != "" && len(failures) == 0 {
		return os.WriteFile(o.chart, measured.chart(), 0o644)
	}
	return errors.Join(failures...)
}
