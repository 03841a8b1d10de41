// Package servertest gives tests real servers: local ones, or containers when
// built with -tags containers. Postgres and Redis start on first use and are
// shared by the tests of one binary, whose TestMain must stop them:
//
//	func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }
package servertest

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// The data is thrown away, so it need not reach the disk. Commits stay
// synchronous, which the product insists on.
var postgresSettings = map[string]string{
	"fsync":            "off",
	"full_page_writes": "off",
	"max_connections":  "1000",
}

// A starter starts servers, and returns the URL of each.
type starter interface {
	postgres(context.Context) (url string, stop func(), err error)
	redis(context.Context) (url string, stop func(), err error)
	nats(context.Context) (url string, stop func(), err error)
}

var (
	// The containers tag only adds a file, so one pass of the linter sees all the code.
	source starter = local{}

	postgres  = shared{start: starter.postgres}
	redis     = shared{start: starter.redis}
	databases atomic.Int64
)

// Main runs the tests, stops the servers that they used, and returns the exit code.
func Main(m *testing.M) int {
	defer Stop()
	return m.Run()
}

// Stop stops the shared servers and removes their data. It is for a TestMain
// that cannot use Main.
func Stop() {
	postgres.close()
	redis.close()
}

// Database returns the superuser's URL of a new, empty database, which is
// dropped when the test ends.
func Database(t testing.TB) string {
	t.Helper()
	admin := postgres.get(t)
	name := fmt.Sprintf("test_%d", databases.Add(1))
	require.NoError(t, execute(admin, "create database "+name+" template template0"))
	t.Cleanup(func() {
		if err := execute(admin, "drop database if exists "+name+" with (force)"); err != nil {
			t.Logf("drop database %s: %v", name, err)
		}
	})
	u, err := url.Parse(admin)
	require.NoError(t, err)
	u.Path = name
	return u.String()
}

// Redis returns the URL of a Redis that other tests use too: give your keys a
// prefix of their own.
func Redis(t testing.TB) string {
	t.Helper()
	return redis.get(t)
}

// NATS returns the URL of a new JetStream server, which stops when the test ends.
func NATS(t testing.TB) string {
	t.Helper()
	address, stop, err := source.nats(context.Background())
	require.NoError(t, err)
	t.Cleanup(stop)
	return address
}

func execute(databaseURL, sql string) error {
	ctx := context.Background() // A test's own context is done before its clean-up.
	conn, err := pgconn.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

// shared is a server that starts when a test first asks for it.
type shared struct {
	start func(starter, context.Context) (url string, stop func(), err error)

	mu   sync.Mutex
	url  string
	stop func()
	err  error
}

func (s *shared) get(t testing.TB) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop == nil && s.err == nil {
		s.url, s.stop, s.err = s.start(source, context.Background())
	}
	require.NoError(t, s.err)
	return s.url
}

func (s *shared) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Suite is [Main] in the form that testscript.Main takes.
type Suite struct{ M *testing.M }

func (s Suite) Run() int { return Main(s.M) }
