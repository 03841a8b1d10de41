package worker

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/internal/web/api"
	"github.com/grantworker/grantworker/internal/web/console"
)

// monitorRoutes take no token, and tell of the servers and of what is sold.
func (w *Worker) monitorRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", healthz)
	mux.HandleFunc("GET /readyz", w.readyz)
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.registry, promhttp.HandlerOpts{}))
	if w.config.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func (w *Worker) routes() (http.Handler, error) {
	mux := http.NewServeMux()
	if w.monitor == nil {
		mux = w.monitorRoutes()
	} else {
		mux.HandleFunc("GET /healthz", healthz)
		mux.HandleFunc("GET /readyz", w.bareReadyz)
	}
	if len(w.config.APITokens) == 0 {
		return mux, nil
	}
	events, err := client.New(w.conn, client.Options{Namespace: w.config.Namespace, Domain: w.config.NATSDomain, Timeout: w.config.NATSTimeout})
	if err != nil {
		return nil, err
	}
	gate := access.NewGate(w.config.APITokens, w.limiter(true), w.config.APIRate)
	mux.Handle("/v1/", api.New(api.Options{Store: w.store, Consumer: w.consumer, Client: events, Gate: gate, Log: w.log, Metrics: w.registry}))
	pages := console.New(console.Options{Store: w.store, JetStream: w.js, Namespace: w.config.Namespace, RedisProblem: w.redisProblem, Gate: gate, Log: w.log})
	mux.Handle("GET /{$}", pages)
	mux.Handle("/console", pages)
	mux.Handle("/console/", pages)
	return mux, nil
}

// serve answers until ctx ends, and then finishes the requests under way.
func (w *Worker) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(w.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.config.DrainTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}
