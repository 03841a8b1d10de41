// Package pg is what the store's packages share of Postgres: the pool,
// transactions that save round trips, the rules' lock, arrays and errors.
package pg

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/cache"
)

// DB is a pool of connections. It is safe for concurrent use.
type DB struct {
	Pool *pgxpool.Pool
	// Cache holds backpacks under their user's id. It may be nil.
	Cache *cache.Cache
	// Timeout bounds each short transaction, in the client and in the server.
	Timeout time.Duration

	rules  atomic.Pointer[catalog.Rules]
	erased atomic.Pointer[knownErasures]
	// now is the database's time in the last transaction, in microseconds.
	now atomic.Int64
	// answered is when a transaction last succeeded.
	answered atomic.Pointer[time.Time]
}

// Open prepares a pool without connecting. Only if readOnly does it accept a standby.
func Open(config *pgxpool.Config, backpacks *cache.Cache, timeout time.Duration, readOnly bool) (*DB, error) {
	db := &DB{Cache: backpacks, Timeout: timeout}
	db.rules.Store(catalog.NewRules(catalog.Catalog{}))
	db.erased.Store(&knownErasures{})
	db.answered.Store(new(time.Now()))

	config = config.Copy()
	// An idle connection that has gone silent must not take all of a transaction's time.
	config.PingTimeout = cmp.Or(config.PingTimeout, timeout/4)
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, timeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "grantworker")
	if conn.ValidateConnect == nil && !readOnly {
		// After a failover the old primary may still answer, read-only.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		registerArrays(conn.TypeMap())
		return nil
	}
	var err error
	db.Pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return db, err
}

// Read runs fn in a short read-only transaction, as [DB.Run] does.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	return db.Run(ctx, Options{Access: Snapshot}, fn)
}

// Run runs fn in a transaction, and commits it unless fn fails. What fn leaves
// queued travels with the commit, so a fn that only queues takes one round trip.
func (db *DB) Run(ctx context.Context, opts Options, fn func(*Tx) error) (err error) {
	t, err := db.Begin(ctx, opts)
	if err != nil {
		return err
	}
	defer t.End(&err)
	if err := fn(t); err != nil {
		return err
	}
	return t.Commit()
}

// RunWithRules is [DB.Run] for a fn that needs the current rules from its start.
// It fails with [ErrNoCatalog] if there are none.
func (db *DB) RunWithRules(ctx context.Context, opts Options, fn func(*Tx) error) error {
	return db.Run(ctx, opts, func(t *Tx) error {
		if err := cmp.Or(t.Flush(), t.NeedCatalog()); err != nil {
			return err
		}
		return fn(t)
	})
}

// EndStalledSessions ends the transactions whose client froze or was cut off halfway
// through sending. Their locks block everyone, and before Postgres 17 no time-out
// of the server covers that state.
func (db *DB) EndStalledSessions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, db.Timeout/2)
	defer cancel()
	_, err := db.Pool.Exec(ctx, `
		select pg_terminate_backend(pid) from pg_stat_activity
		where datname = current_database() and usename = current_user and application_name = $1
		  and wait_event in ('ClientRead', 'ClientWrite') and state_change < now() - $2::interval`,
		blockingApplicationName, db.Timeout)
	if sqlState(err) != "" {
		return nil // The server answers, and only refuses this, which a role may do.
	}
	return db.Diagnose(err)
}

// AnotherBatchIsSlow reports whether one of the fleet's own transactions has been at
// work for as long as a batch waits for a lock.
func (db *DB) AnotherBatchIsSlow(ctx context.Context) (slow bool) {
	ctx, cancel := context.WithTimeout(ctx, db.Timeout/2)
	defer cancel()
	err := db.Pool.QueryRow(ctx, `
		select exists (select from pg_stat_activity where datname = current_database() and application_name = $1
			and backend_xid is not null and wait_event_type is distinct from 'Lock' and xact_start < now() - $2::interval)`,
		blockingApplicationName, db.Timeout/4).Scan(&slow)
	return err == nil && slow
}
