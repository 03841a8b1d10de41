package worker

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/internal/config"
)

// NewLogger returns a logger of the configured level and format.
func NewLogger(c *config.Config, w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "text" {
		return slog.New(slog.NewTextHandler(w, opts))
	}
	return slog.New(slog.NewJSONHandler(w, opts))
}

// logNATS logs what the server reports outside any request, such as a missing
// permission, which would otherwise show only as a time-out.
func (w *Worker) logNATS() nats.ErrHandler {
	sometimes := rate.Sometimes{First: 3, Interval: 30 * time.Second}
	return func(_ *nats.Conn, _ *nats.Subscription, err error) {
		sometimes.Do(func() { w.log.Warn("NATS reported an error", "error", err) })
	}
}

func (w *Worker) degraded() bool { return w.locker != nil && w.locker.Degraded() }

// watchRedis logs when Redis goes and when it returns.
func (w *Worker) watchRedis(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for was := false; ; {
		switch is := w.degraded(); {
		case is && !was:
			w.log.Warn("degraded: Redis is away; grants go on, with locks and limits local to this replica and no cache")
			was = true
		case was && !is:
			w.log.Info("working again", "server", "redis")
			was = false
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
