package main

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const (
	stream    = "GRANTS"
	pollEvery = 5 * time.Millisecond
)

// A rig is the servers and processes of one run.
type rig struct {
	*bench
	trial    *trial
	abort    context.CancelCauseFunc
	cleanups []func()

	scratch, token string
	nats           []*process
	js             jetstream.JetStream
	redis          *servers.Redis
	db             *pgx.Conn
	workers        []*process
	httpAddr       string       // the first worker's
	withoutRedis   bool         // the contender is not told of Redis
	catalog        string       // in place of the usual one
	requests       atomic.Int64 // numbers the API's requests, so that each has a key of its own
}

func (r *rig) open(ctx context.Context) (err error) {
	r.token = rand.Text() + rand.Text()
	if r.scratch, err = os.MkdirTemp(r.root, "run-"); err != nil {
		return err
	}
	r.onClose(func() { _ = os.RemoveAll(r.scratch) })

	if r.redis, err = servers.StartRedis(ctx, servers.RedisOptions{Dir: r.scratch, Args: []string{"--save", ""}}); err != nil {
		return err
	}
	r.onClose(r.redis.Crash)

	return r.startNATS(ctx, 1)
}

func (r *rig) onClose(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) random() *mathrand.Rand { return mathrand.New(mathrand.NewPCG(r.seed, 0)) }

func (r *rig) isPeer() bool { return r.trial.who != grantworker && r.trial.who != earlier }

func (r *rig) binary(name string) string {
	if r.trial.who == earlier {
		return filepath.Join(r.earlier, name)
	}
	return filepath.Join(filepath.Dir(r.self), name)
}

// settings are all that a contender is told. With a token the API is on, and
// the worker has a cache to invalidate.
func (r *rig) settings(database string) []string {
	scopes := `"read","spend","operate"`
	if r.trial.who == grantworker { // An earlier build may not know this one.
		scopes += `,"buy"`
	}
	settings := []string{
		"GRANT_DATABASE_URL=" + r.postgres.DatabaseURL(database),
		"GRANT_NATS_URL=" + r.js.Conn().ConnectedUrl(),
		fmt.Sprintf(`GRANT_API_TOKENS=[{"name":"bench","token":%q,"scopes":[%s]}]`, r.token, scopes),
	}
	if !r.withoutRedis {
		settings = append(settings, "GRANT_REDIS_URL="+r.redis.URL())
	}
	if r.isPeer() {
		return settings
	}
	if r.profile != "" {
		settings = append(settings, "GRANT_PPROF=true")
	}
	return append(settings, r.env...)
}

// startWorkers starts n copies of the contender, and does not wait for them.
func (r *rig) startWorkers(n int) error {
	command := []string{r.binary("grantworker"), "run"}
	if r.isPeer() {
		command = []string{r.binary("peer"), r.trial.who.name}
	}
	for i := range n {
		port, err := servers.FreePort()
		if err != nil {
			return err
		}
		addr := fmt.Sprint("127.0.0.1:", port)
		if i == 0 {
			r.httpAddr = addr
		}
		worker, err := r.serve(append(r.settings(runDatabase), "GRANT_HTTP_ADDR="+addr), command[0], command[1:]...)
		if err != nil {
			return err
		}
		r.workers = append(r.workers, worker)
	}
	return nil
}

// startReadyWorker starts one copy of the contender, and waits until it is ready
// and, unless it is the wallet, has both lanes.
func (r *rig) startReadyWorker(ctx context.Context) error {
	if err := r.startWorkers(1); err != nil {
		return err
	}
	return poll(ctx, pollEvery, func() (bool, error) {
		for _, lane := range []string{"live", "bulk"} {
			if _, err := r.consumerInfo(ctx, lane); err != nil && r.trial.who != wallet {
				return false, nil // The worker has yet to create it.
			}
		}
		_, err := r.get(ctx, "/readyz")
		return err == nil, nil
	})
}

func (r *rig) stopWorkers() {
	for _, worker := range r.workers {
		worker.stop()
	}
	r.workers = nil
}

func (r *rig) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.httpAddr+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return bodyIfOK(response)
}

func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(every):
		}
	}
}
