// Package worker wires a replica together from its settings.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/version"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/ratelimit"
)

// Worker is one replica.
type Worker struct {
	config   *config.Config
	log      *slog.Logger
	listener net.Listener
	monitor  net.Listener // nil without GRANT_MONITOR_ADDR
	registry *prometheus.Registry

	redis      redis.UniversalClient // nil without GRANT_REDIS_URL
	redisUsers []redisUser
	store      *store.Store
	conn       *nats.Conn
	js         jetstream.JetStream
	consumer   *consumer.Consumer
}

// Listen claims the replica's HTTP addresses. Nothing else happens until Run.
func Listen(ctx context.Context, c *config.Config, log *slog.Logger) (*Worker, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("GRANT_HTTP_ADDR: %w", err)
	}
	w := &Worker{config: c, log: log, listener: listener, registry: prometheus.NewRegistry()}
	if c.MonitorAddr != "" {
		if w.monitor, err = new(net.ListenConfig).Listen(ctx, "tcp", c.MonitorAddr); err != nil {
			return nil, errors.Join(fmt.Errorf("GRANT_MONITOR_ADDR: %w", err), listener.Close())
		}
	}
	return w, nil
}

// Addr is where the replica serves HTTP.
func (w *Worker) Addr() string { return w.listener.Addr().String() }

// Run works until ctx ends, and then drains. It waits for servers that are away,
// also at the start.
func (w *Worker) Run(ctx context.Context) error {
	defer w.listener.Close()
	if w.monitor != nil {
		defer w.monitor.Close()
	}
	tracer, stopTracing, err := w.startTracing(ctx)
	if err != nil {
		return err
	}
	defer stopTracing()
	if w.redis = w.config.Redis(); w.redis != nil {
		defer w.redis.Close()
	}
	opts := w.config.StoreOptions(w.redis)
	if w.redis != nil {
		w.redisUsers = []redisUser{opts.Locker, opts.Cache}
	}
	if w.store, err = w.config.OpenStore(opts); err != nil {
		return err
	}
	defer w.store.Close()
	if w.conn, err = w.config.ConnectNATS("grantworker", nats.RetryOnFailedConnect(true), nats.ErrorHandler(w.logNATS())); err != nil {
		return err
	}
	defer w.conn.Close()
	if w.js, err = w.config.NATSDomain.JetStream(w.conn); err != nil {
		return err
	}
	if w.consumer, err = consumer.New(w.conn, w.store, w.consumerOptions(tracer)); err != nil {
		return err
	}
	w.registerMetrics()
	handler, err := w.routes()
	if err != nil {
		return err
	}

	w.log.Info("started", "version", version.String(), "http", w.Addr(), "postgres", w.store.Server(),
		"nats", w.config.NATSServer(), "redis", w.redis != nil, "stream", w.config.Namespace.Stream())
	defer w.log.Info("stopped")
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return w.consumer.Run(ctx) })
	tasks.Go(func() error { return w.serve(ctx, w.listener, handler) })
	if w.monitor != nil {
		tasks.Go(func() error { return w.serve(ctx, w.monitor, w.monitorRoutes()) })
	}
	tasks.Go(func() error { w.watchRedis(ctx); return nil })
	return tasks.Wait()
}

func (w *Worker) consumerOptions(tracer trace.Tracer) consumer.Options {
	c := w.config
	return consumer.Options{
		Namespace: c.Namespace, Domain: c.NATSDomain, Server: c.NATSServer(), Migrate: c.Migrate,
		StreamReplicas: c.StreamReplicas, StreamMaxBytes: int64(c.StreamMaxBytes), ResultsMaxAge: c.ResultsMaxAge,
		ResultsMaxBytes: int64(cmp.Or(c.ResultsMaxBytes, max(c.StreamMaxBytes/2, 1<<20))),
		AckWait:         c.AckWait, MaxAckPending: c.MaxAckPending, ReplayWindow: c.ReplayWindow,
		BatchSize: c.BatchSize, Batches: map[client.Lane]int{client.Live: c.LiveBatches, client.Bulk: c.BulkBatches},
		BulkRate: c.BulkRate, Limiter: w.limiter(false),
		Timeout: c.NATSTimeout, RetryBackoff: c.RetryBackoff, DrainTimeout: c.DrainTimeout,
		Logger: w.log, Metrics: w.registry, Tracer: tracer,
	}
}

// limiter returns limits that the fleet shares while Redis is there, and that
// each replica keeps by itself otherwise.
func (w *Worker) limiter(prefetch bool) *ratelimit.Limiter {
	if w.redis == nil {
		return ratelimit.NewLocal()
	}
	limiter := ratelimit.NewRedis(w.redis, ratelimit.RedisOptions{
		Namespace: w.config.RedisNamespace(), Timeout: w.config.RedisTimeout, BestEffort: true, Prefetch: prefetch,
	})
	w.redisUsers = append(w.redisUsers, limiter)
	return limiter
}
