package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/schema"
	"github.com/grantworker/grantworker/store/cache"
	"github.com/grantworker/grantworker/store/lock"
)

// Options configure a [Store]. The zero value suits a short-lived command.
type Options struct {
	// Locker keeps replicas from doing the same work at once. No guarantee
	// rests on it. The default locks within this process.
	Locker *lock.Locker
	// Cache holds backpack reads under the user's id. Nil means none.
	Cache *cache.Cache
	// Timeout bounds each short transaction, in the client and in the server.
	// The default is 3 s.
	Timeout time.Duration
	// Retries is how often a batch that lost a race is tried again beside the
	// others, before it runs alone. The default is 2.
	Retries int
	// ReadOnly accepts a standby, or a role whose transactions cannot write.
	ReadOnly bool
}

// Store is a pool of connections to the grantworker schema. It is safe for
// concurrent use.
type Store struct {
	pool    *pgxpool.Pool
	locker  *lock.Locker
	cache   *cache.Cache
	timeout time.Duration
	retries int

	rules       atomic.Pointer[grants.Rules] // the last ones seen
	outboxReady chan struct{}
	invalidated recentIDs
}

// Open prepares a pool without connecting, so it succeeds while Postgres is away.
func Open(config *pgxpool.Config, opts Options) (*Store, error) {
	s := &Store{
		locker:      opts.Locker,
		cache:       opts.Cache,
		timeout:     cmp.Or(opts.Timeout, 3*time.Second),
		retries:     cmp.Or(opts.Retries, 2),
		outboxReady: make(chan struct{}, 1),
	}
	if s.locker == nil {
		s.locker = lock.NewLocal(lock.LocalOptions{})
	}
	s.rules.Store(grants.NewRules(grants.Catalog{}))

	config = config.Copy()
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, s.timeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "grantworker")
	if conn.ValidateConnect == nil && !opts.ReadOnly {
		// After a failover the old primary may still answer, read-only.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		registerArrays(conn.TypeMap())
		return nil
	}
	var err error
	s.pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return s, err
}

// Close closes the pool, after the transactions under way.
func (s *Store) Close() { s.pool.Close() }

// Server names the database, without credentials.
func (s *Store) Server() string {
	c := s.pool.Config().ConnConfig
	return "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

// Migrate creates or upgrades the schema, unless that is done already.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.CheckSchema(ctx); !errors.Is(err, ErrNotMigrated) {
		return err
	}
	// goose holds one connection while it takes its lock on another, so it gets
	// its own rather than risk a pool of one.
	db := stdlib.OpenDB(*s.pool.Config().ConnConfig)
	return errors.Join(schema.Migrate(ctx, db), db.Close())
}

// CheckSchema returns [ErrNotMigrated] if the schema is older than this build
// needs. A newer one will do.
func (s *Store) CheckSchema(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var version int64
	err := s.pool.QueryRow(ctx, `select coalesce(max(version_id), 0) from `+schema.VersionTable).Scan(&version)
	if err == nil && version < schema.Version() {
		return fmt.Errorf("%w (it is at version %d, and this build needs %d)", ErrNotMigrated, version, schema.Version())
	}
	return s.diagnose(err)
}
