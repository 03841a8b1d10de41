// Package schema holds the SQL migrations of the Postgres schema grantworker.
//
// Migrations only add, so that the release before still runs during a rollout
// or a rollback.
package schema

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var files embed.FS

// VersionTable is where applied migrations are recorded.
const VersionTable = "grantworker.schema_versions"

// Version is the version that this build needs. Migrations are numbered from 1
// without gaps.
func Version() int64 {
	entries, _ := files.ReadDir("migrations") // embedded, so it is there
	return int64(len(entries))
}

// Migrate brings the schema up to [Version]. Any number of processes may call it
// at once, also through a transaction-mode pooler.
func Migrate(ctx context.Context, db *sql.DB) error {
	if err := createSchema(ctx, db); err != nil {
		return fmt.Errorf("create the schema grantworker: %w", err)
	}
	locker, err := lock.NewPostgresTableLocker(
		lock.WithTableName("grantworker.schema_lock"),
		lock.WithTableLeaseDuration(10*time.Second),
		lock.WithTableHeartbeatInterval(2*time.Second),
		lock.WithTableLockTimeout(100*time.Millisecond, 6000),
	)
	if err != nil {
		return err
	}
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations,
		goose.WithTableName(VersionTable), goose.WithLocker(locker), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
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
