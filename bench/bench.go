package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// A bench is what all runs share: the options, the binaries and one Postgres.
type bench struct {
	options
	self      string // this program; the other binaries are beside it
	root      string
	postgres  *servers.Postgres
	admin     *pgx.Conn
	templates map[string]bool
}

func openBench(ctx context.Context, o options) (_ *bench, err error) {
	b := &bench{options: o, templates: map[string]bool{}}
	if b.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if b.root, err = os.MkdirTemp(o.dir, "grantworker-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	// Sized for the machine, with no checkpoint in the middle of a run.
	settings := map[string]string{
		"fsync":                "on",
		"synchronous_commit":   "on",
		"shared_buffers":       fmt.Sprint(min(cmp.Or(machineMB(), 8192)/4, 6144), "MB"),
		"maintenance_work_mem": "1GB",
		"max_wal_size":         "8GB",
		"checkpoint_timeout":   "30min",
		"max_connections":      "200",
	}
	if o.profile != "" {
		settings["shared_preload_libraries"] = "pg_stat_statements"
		if err := os.MkdirAll(o.profile, 0o755); err != nil {
			return nil, err
		}
	}
	if b.postgres, err = servers.StartPostgres(ctx, servers.PostgresOptions{Dir: b.root, Settings: settings}); err != nil {
		return nil, err
	}
	b.admin, err = pgx.Connect(ctx, b.postgres.URL())
	return b, err
}

func (b *bench) close() {
	if b.postgres != nil {
		b.postgres.Crash() // Its data is not worth a checkpoint.
	}
	_ = os.RemoveAll(b.root)
}

func (b *bench) describe(w io.Writer) {
	fmt.Fprintf(w, "%s/%s, %d cores, Postgres %s (fsync and synchronous commit on), NATS %s, seed %d, median of %d\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.admin.PgConn().ParameterStatus("server_version"), server.VERSION, b.seed, b.runs)
	mention := func(name string, value, usual int) {
		if value != usual {
			fmt.Fprintf(w, "-%s is %d; the floors and goals are meant for %d\n", name, value, usual)
		}
	}
	mention("events", b.events, usualEvents)
	mention("file-rows", b.fileRows, usualFileRows)
	mention("large", b.large, usualLarge)
	if len(b.env) > 0 {
		fmt.Fprintln(w, "grantworker is not on its default settings:", strings.Join(b.env, " "))
	}
	if b.earlier != "" {
		fmt.Fprintln(w, "The earlier build is the one in", b.earlier)
	}
	if b.profile != "" {
		fmt.Fprintln(w, "Profiling is on, and costs some speed.")
	}
}

// run does one trial once, on a rig of its own.
func (b *bench) run(ctx context.Context, t *trial) (sample, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, runLimit, fmt.Errorf("not finished after %s", runLimit))
	defer cancel()

	r := &rig{bench: b, trial: t, abort: abort}
	defer r.close()
	if err := r.open(ctx); err != nil {
		return sample{}, errors.Join(context.Cause(ctx), err)
	}
	s, err := t.measure(ctx, r)
	return s, cmp.Or(context.Cause(ctx), err)
}
