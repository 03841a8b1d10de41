// Package consumer moves events from JetStream into the store, and results back.
//
// Each lane pulls messages, gathers what is waiting into batches, has the store
// settle them, and acks what was committed. Beside the lanes run the release of
// parked events, the outbox relay and the trimming of the stream. A task that
// fails hands back what it holds, waits for its servers and starts again, for
// as long as it takes.
package consumer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/ratelimit"
)

// Options configure a [Consumer]. All are required unless they say otherwise;
// docs/configuration.md has the values that the worker uses.
type Options struct {
	Namespace client.Namespace
	Domain    client.Domain
	// Server is the address of NATS, without credentials.
	Server string
	// Migrate lets the consumer create and upgrade the schema.
	Migrate bool

	// These shape streams and consumers that do not exist yet. With StreamReplicas 0, a
	// stream gets three replicas on a cluster.
	StreamReplicas  int
	StreamMaxBytes  int64
	ResultsMaxBytes int64
	AckWait         time.Duration
	MaxAckPending   int
	// ReplayWindow is how long settled events stay in their stream, and ResultsMaxAge
	// how long results that have been read do, unless the room is needed.
	ReplayWindow, ResultsMaxAge time.Duration

	// BatchSize is the number of events at which a batch takes no further message.
	BatchSize int
	// Batches is how many each lane may have in flight.
	Batches map[client.Lane]int
	// BulkRate, if not 0, caps the bulk lane's events per second through Limiter.
	BulkRate int
	Limiter  *ratelimit.Limiter

	// Timeout bounds each request to NATS.
	Timeout time.Duration
	// RetryBackoff is the longest pause between tries while a server is away.
	RetryBackoff time.Duration
	// DrainTimeout is how long work in flight may go on once Run's context ends.
	DrainTimeout time.Duration

	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Tracer is optional.
	Tracer trace.Tracer
}

// Consumer is the working part of a replica.
type Consumer struct {
	opts    Options
	conn    *nats.Conn
	js      jetstream.JetStream
	store   *store.Store
	pair    *binding.Pair
	health  *health
	metrics *metrics

	// liveAt is when the live lane last began a batch.
	liveAt atomic.Pointer[time.Time]

	// declaring and migrating keep the tasks of one process from racing each other.
	declaring, migrating sync.Mutex
	// migrateErr is why the last migration failed. It stands until migrateAgain.
	migrateErr   error
	migrateAgain time.Time
}

// New returns a consumer that does nothing until it is run.
func New(conn *nats.Conn, st *store.Store, opts Options) (*Consumer, error) {
	js, err := opts.Domain.JetStream(conn, jetstream.WithDefaultTimeout(opts.Timeout), jetstream.WithPublishAsyncTimeout(opts.Timeout))
	if err != nil {
		return nil, err
	}
	return &Consumer{
		opts: opts, conn: conn, js: js, store: st,
		pair:   &binding.Pair{Store: st, JetStream: js, Namespace: opts.Namespace, Server: opts.Server},
		health: newHealth(opts.Logger), metrics: newMetrics(opts.Metrics),
	}, nil
}

// Run works until ctx ends, and then drains: it stops fetching, commits and acks
// the batches in flight, hands back the rest, and relays the last results. It
// waits out outages, and fails only for a mistake in the set-up, such as [ErrUnsafe]
// or [binding.ErrMismatch].
func (c *Consumer) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	draining, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(c.opts.DrainTimeout, giveUp) })()

	for _, name := range client.Lanes() {
		l := newLane(c, name)
		tasks.Go(func() error {
			defer l.close()
			defer l.lastLook(draining)
			return c.persist(ctx, l.task, func() error { return l.run(ctx, draining) })
		})
	}
	tasks.Go(func() error { return c.persist(ctx, taskRelease, func() error { return c.release(ctx, draining) }) })
	r := &relay{Consumer: c}
	defer r.hangUp()
	relay := func() error { return r.run(ctx, draining) }
	tasks.Go(func() error { return c.persist(ctx, taskRelay, func() error { return c.whenBound(ctx, relay) }) })

	tasks.Go(func() error { c.serveReplays(ctx, draining); return nil })
	tasks.Go(func() error { c.keepHouse(ctx); return nil })
	err := tasks.Wait()

	if err == nil && c.conn.IsConnected() && len(c.Problems()) == 0 {
		// Whatever this leaves in the outbox, another replica relays.
		_, _ = r.round(draining)
	}
	if c.conn.IsConnected() {
		// Closing the connection would drop buffered acks.
		_ = c.conn.FlushTimeout(c.opts.Timeout)
	}
	return err
}

// fatal reports whether the error is one that no waiting will cure.
func fatal(err error) bool {
	return errors.Is(err, ErrUnsafe) || errors.Is(err, binding.ErrMismatch) || errors.Is(err, binding.ErrForbidden) ||
		errors.Is(err, store.ErrOldPostgres)
}

// persist runs a task again after each failure, until ctx ends.
func (c *Consumer) persist(ctx context.Context, t task, run func() error) error {
	// The first delay also lets a consumer's deletion finish before it is made again.
	for delays := backoff.New(100*time.Millisecond, c.opts.RetryBackoff); ; {
		started := time.Now()
		err := run()
		if fatal(err) {
			return err
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Stopping is no failure.
		}
		c.metrics.failures.WithLabelValues(string(t)).Inc()
		c.health.failed(t, err)
		if time.Since(started) > time.Minute {
			delays.Reset()
		}
		if !delays.Wait(ctx) {
			return nil
		}
	}
}

// awaitStore checks that events can be settled, migrating first if need be.
func (c *Consumer) awaitStore(ctx context.Context) error {
	if err := c.awaitSchema(ctx); err != nil {
		return err
	}
	if err := c.store.EndStalledSessions(ctx); err != nil {
		return err
	}
	return c.store.Prepare(ctx)
}

// migrationRest is the least time between two tries at a migration. Each try takes
// locks that workers of the earlier release may need, and may copy whole tables.
const migrationRest = 5 * time.Second

func (c *Consumer) awaitSchema(ctx context.Context) error {
	if err := c.store.CheckSchema(ctx); !c.opts.Migrate || !errors.Is(err, store.ErrNotMigrated) {
		return err
	}
	c.migrating.Lock()
	defer c.migrating.Unlock()
	if started := time.Now(); c.migrateErr == nil || started.After(c.migrateAgain) {
		c.migrateErr = c.store.Migrate(ctx, func(step string) { c.opts.Logger.Info("upgrading the schema", "step", step) })
		c.migrateAgain = time.Now().Add(migrationRest + time.Since(started))
	}
	return c.migrateErr
}
