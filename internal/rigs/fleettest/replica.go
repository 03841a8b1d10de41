package fleettest

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/worker"
)

// Replica is a running worker. It is stopped when the test ends.
type Replica struct {
	URL string
	// Done is closed when the replica has stopped, and Err is then why.
	Done chan struct{}
	Err  error

	t    testing.TB
	stop context.CancelFunc
	mu   sync.Mutex
	log  strings.Builder
}

// Start starts a replica and waits until it is ready.
func (f *Fleet) Start(changes ...Settings) *Replica {
	f.t.Helper()
	r := f.Launch(changes...)
	r.AwaitReady()
	return r
}

// Launch starts a replica without waiting for it.
func (f *Fleet) Launch(changes ...Settings) *Replica {
	f.t.Helper()
	settings := maps.Clone(f.Settings)
	for _, change := range changes {
		maps.Copy(settings, change)
	}
	c, err := config.Load(f.t.Context(), func(name string) string { return settings[name] }, config.Postgres, config.NATS)
	require.NoError(f.t, err)
	ctx, stop := context.WithCancel(context.Background())
	r := &Replica{t: f.t, stop: stop, Done: make(chan struct{})}
	w, err := worker.Listen(ctx, c, worker.NewLogger(c, r))
	require.NoError(f.t, err)
	r.URL = "http://" + w.Addr()
	go func() {
		r.Err = w.Run(ctx)
		close(r.Done)
	}()
	f.t.Cleanup(func() {
		if r.Stop(); f.t.Failed() {
			f.t.Logf("log of the replica at %s:\n%s", r.URL, r.Log())
		}
	})
	return r
}

// Stop drains the replica, as SIGTERM would.
func (r *Replica) Stop() {
	r.stop()
	<-r.Done
}

// Write takes the replica's log.
func (r *Replica) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

// Log returns what the replica has logged.
func (r *Replica) Log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// Get fetches a path. The status is 0 if the replica did not answer.
func (r *Replica) Get(path string) (status int, body string) {
	response, err := http.Get(r.URL + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// AwaitReady waits until /readyz answers 200.
func (r *Replica) AwaitReady() {
	r.t.Helper()
	Await(r.t, func(t *assert.CollectT) {
		status, body := r.Get("/readyz")
		require.Equal(t, http.StatusOK, status, body)
	})
}
