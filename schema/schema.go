// Package schema holds the migrations of the Postgres schema grantworker.
//
// Each is one transaction, and none can be undone. One that the release before
// cannot run on must refuse to start beside that release's workers, and must make
// those that start later fail before they ack. docs/upgrading.md then gives the steps.
// One that adds a table or a view calls grantworker.copy_rights for it.
package schema

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var files embed.FS

// VersionTable is where applied migrations are recorded.
const VersionTable = "grantworker.schema_versions"

const (
	lockPoll = 100 * time.Millisecond

	// obstacle is the SQLSTATE with which a migration tells the operator what to do first.
	obstacle             = "GW000"
	serializationFailure = "40001"
)

// Version is the version that this build needs. Migrations are numbered from 1
// without gaps, counting those written in Go.
func Version() int64 {
	entries, _ := files.ReadDir("migrations") // embedded, so it is there
	return int64(len(entries) + len(goMigrations(nil)))
}

// Migrate brings the schema up to [Version]. Any number of processes may call it
// at once, also through a transaction-mode pooler. It calls waiting, once, if
// another process is at it.
func Migrate(ctx context.Context, db *sql.DB, nameKey NameKey, waiting func()) error {
	waiting = sync.OnceFunc(waiting)
	if err := createSchema(ctx, db); err != nil {
		return fmt.Errorf("create the schema grantworker: %w", err)
	}
	locker, err := lock.NewPostgresTableLocker(
		lock.WithTableName("grantworker.schema_lock"),
		lock.WithTableLeaseDuration(10*time.Second),
		lock.WithTableHeartbeatInterval(2*time.Second),
		// The other process may be copying a large table.
		lock.WithTableLockTimeout(lockPoll, uint64(24*time.Hour/lockPoll)),
		lock.WithTableRetryPolicy(func(err error) bool {
			// goose wraps the errors of Postgres, and nothing when the lock is merely taken.
			pgErr, failed := errors.AsType[*pgconn.PgError](err)
			taken := errors.Unwrap(err) == nil || failed && pgErr.Code == serializationFailure
			if taken {
				waiting()
			}
			return taken
		}),
	)
	if err != nil {
		return err
	}
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations, goose.WithGoMigrations(goMigrations(nameKey)...),
		goose.WithTableName(VersionTable), goose.WithLocker(locker), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return reword(err)
}

// reword takes goose's wrapping off the error of a migration.
func reword(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == obstacle {
		return errors.New(pgErr.Message)
	}
	if partial, ok := errors.AsType[*goose.PartialError](err); ok {
		return fmt.Errorf("upgrade the schema to version %d: %w", partial.Failed.Source.Version, partial.Err)
	}
	return err
}

// createSchema makes what goose needs before it can take its own lock.
// "if not exists" alone would race, and would need rights on the database even
// when an operator has made the schema.
func createSchema(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `do $$ begin
		perform pg_advisory_xact_lock(hashtext('grantworker'), 0);
		if not exists (select from pg_namespace where nspname = 'grantworker') then
			create schema grantworker;
		end if;
	end $$`)
	return err
}

// goMigrations take their numbers from the same series as the SQL files.
func goMigrations(nameKey NameKey) []*goose.Migration {
	return []*goose.Migration{goose.NewGoMigration(14, &goose.GoFunc{RunTx: nameKey.rekey}, nil)}
}

// rekey is migration 14. It brings stored digests and name keys up to date, which SQL cannot compute.
func (nameKey NameKey) rekey(ctx context.Context, tx *sql.Tx) error {
	for _, table := range []string{"grantworker.parked_events", "grantworker.dismissed_events"} {
		if err := redigest(ctx, tx, table); err != nil {
			return err
		}
	}
	return nameKey.rekeyNames(ctx, tx)
}
