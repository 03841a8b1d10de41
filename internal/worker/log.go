package worker

import (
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
