package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/schema"
)

const minimumPostgres = 14

// Migrate creates or upgrades the schema, unless that is done already. A long
// upgrade tells progress what it is doing, unless progress is nil.
func (s *Store) Migrate(ctx context.Context, progress func(step string)) error {
	if err := s.CheckSchema(ctx); !errors.Is(err, ErrNotMigrated) {
		return err
	}
	if progress == nil {
		progress = func(string) {}
	}
	config := s.DB.Pool.Config().ConnConfig
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.SeverityUnlocalized == "INFO" {
			progress(notice.Message)
		}
	}
	// goose holds one connection while it takes its lock on another, so it gets
	// its own rather than risk a pool of one.
	db := stdlib.OpenDB(*config)
	defer db.Close()
	err := schema.Migrate(ctx, db, nameKey, func() { progress("waiting for another process that is upgrading it") })
	if err != nil && s.CheckSchema(ctx) == nil {
		return nil // Another process got there first, or only the reply to the commit was lost.
	}
	return err
}

func nameKey(name string) (string, bool) {
	n, err := decide.NewUserName("", name)
	return n.Key, err == nil
}

// CheckSchema returns [ErrNotMigrated] if the schema is older than this build
// needs. A newer one will do. Before that it returns [ErrOldPostgres], so that such
// a server is never migrated.
func (s *Store) CheckSchema(ctx context.Context) error {
	if err := s.checkServer(ctx); err != nil {
		return s.DB.Diagnose(err)
	}
	version, err := s.SchemaVersion(ctx)
	if err == nil && version < schema.Version() {
		return fmt.Errorf("%w (it is at version %d, and this build needs %d)", ErrNotMigrated, version, schema.Version())
	}
	return err
}

// SchemaVersion returns the version that the database is at.
func (s *Store) SchemaVersion(ctx context.Context) (version int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.DB.Timeout)
	defer cancel()
	err = s.DB.Pool.QueryRow(ctx, `select coalesce(max(version_id), 0) from `+schema.VersionTable).Scan(&version)
	return version, s.DB.Diagnose(err)
}

func (s *Store) checkServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.DB.Timeout)
	defer cancel()
	return s.DB.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		version, major := conn.Conn().PgConn().ParameterStatus("server_version"), 0
		if _, err := fmt.Sscanf(version, "%d", &major); err == nil && major < minimumPostgres {
			return fmt.Errorf("%w, and this server is %s", ErrOldPostgres, version)
		}
		return nil
	})
}
