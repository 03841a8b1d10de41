package consumer

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/store"
)

// Server is one of the servers that settling cannot do without.
type Server string

// The servers.
const (
	Postgres Server = "postgres"
	NATS     Server = "nats"
)

// task is a loop that runs for the life of the replica. Each lane is one too.
type task string

const (
	taskRelease task = "release"
	taskRelay   task = "relay"
	// taskHousekeeping is only counted, since its failures keep no event from settling.
	taskHousekeeping task = "housekeeping"
)

// natsError marks a failure as that of NATS. Any other is the store's.
type natsError struct{ error }

func (e natsError) Unwrap() error { return e.error }

var errStarting = errors.New("starting")

// reminder is the least time between two log lines about one server's outage.
const reminder = 30 * time.Second

// health knows which tasks are failing, and logs an outage once rather than
// once for each try of each task.
type health struct {
	log *slog.Logger

	mu       sync.Mutex
	failures map[task]error
	outages  map[Server]*outage
}

type outage struct {
	since    time.Time // zero unless its beginning was logged
	loggedAt time.Time
}

func newHealth(log *slog.Logger) *health {
	h := &health{log: log, failures: map[task]error{}, outages: map[Server]*outage{Postgres: {}, NATS: {}}}
	for _, lane := range client.Lanes() {
		h.failures[task(lane)] = errStarting
	}
	return h
}

func serverOf(err error) Server {
	if errors.As(err, new(natsError)) {
		return NATS
	}
	return Postgres
}

func (h *health) failed(t task, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures[t] = err
	server := serverOf(err)
	o := h.outages[server]
	// A server that comes and goes is not worth a line each time either.
	if quiet := time.Since(o.loggedAt); quiet < reminder && (!o.since.IsZero() || quiet < reminder/10) {
		return
	}
	if o.loggedAt = time.Now(); o.since.IsZero() {
		o.since = o.loggedAt
	}
	message := "waiting for a server; events stay in the stream"
	if errors.Is(err, store.ErrNoCatalog) {
		message = "consuming nothing until there is a catalog"
	}
	h.log.Warn(message, "server", server, "task", t, "error", err, "for", time.Since(o.since).Round(time.Second).String())
}

func (h *health) working(t task) {
	h.mu.Lock()
	defer h.mu.Unlock()
	err, failing := h.failures[t]
	if !failing {
		return
	}
	delete(h.failures, t)
	server := serverOf(err)
	for _, other := range h.failures {
		if serverOf(other) == server {
			return
		}
	}
	if o := h.outages[server]; !o.since.IsZero() {
		h.log.Info("working again", "server", server, "after", time.Since(o.since).Round(time.Millisecond).String())
		o.since = time.Time{}
	}
}

// Problems says what keeps the replica from settling events, for each server
// that does. It is empty when the replica is ready, and never blocks.
func (c *Consumer) Problems() map[Server]error {
	problems := map[Server]error{}
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	for t, err := range c.health.failures {
		// Results wait safely in the outbox, whose backlog has a metric of its own.
		if server := serverOf(err); t != taskRelay && (problems[server] == nil || !errors.Is(err, errStarting)) {
			problems[server] = err
		}
	}
	if !c.conn.IsConnected() {
		problems[NATS] = c.notConnected()
	}
	return problems
}

func (c *Consumer) notConnected() error {
	return errors.Join(errors.New("not connected"), c.conn.LastError())
}
