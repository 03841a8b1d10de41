package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrNotMigrated means that the schema is missing or too old.
	ErrNotMigrated = errors.New("the database has no up-to-date grantworker schema; run `grantworker migrate`")
	// ErrNoCatalog means that no catalog was ever applied.
	ErrNoCatalog = errors.New("the database has no catalog yet; run `grantworker catalog apply FILE`")

	errRaced = errors.New("another transaction settled some of the same events")
)

// The SQLSTATE codes that the store acts on.
const (
	uniqueViolation      = "23505"
	checkViolation       = "23514"
	readOnlyTransaction  = "25006"
	unknownStatement     = "26000"
	undefinedSchema      = "3F000"
	serializationFailure = "40001"
	deadlockDetected     = "40P01"
	undefinedTable       = "42P01"
	duplicateStatement   = "42P05"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// raced reports whether a guard failed, so that deciding again may succeed.
func raced(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return errors.Is(err, errRaced)
	}
	switch pgErr.Code {
	case uniqueViolation, serializationFailure, deadlockDetected:
		return true
	case checkViolation:
		return strings.HasPrefix(pgErr.ConstraintName, "within_")
	}
	return false
}

// rejectedData reports whether Postgres refused the values themselves: a data
// exception, a broken constraint, or an index key that is too long.
func rejectedData(err error) bool {
	code := sqlState(err)
	return strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") || code == "54000"
}

// diagnose words an error for an operator, and drops the pool's connections if
// it shows that they lead nowhere.
func (s *Store) diagnose(err error) error {
	_, network := errors.AsType[net.Error](err)
	switch code := sqlState(err); {
	case code == undefinedTable || code == undefinedSchema:
		return ErrNotMigrated
	case code == duplicateStatement || code == unknownStatement:
		return fmt.Errorf("%w; behind PgBouncer before 1.21, add default_query_exec_mode=cache_describe to the database URL", err)
	case code == readOnlyTransaction, code == "" && network && !errors.Is(err, context.Canceled):
		s.pool.Reset()
	}
	return err
}

// Recover checks, after a failure, whether events can be settled again. It also
// ends batch transactions whose replica froze or was cut off halfway through
// sending. Their locks block everyone, and before Postgres 17 no server
// time-out covers that state.
func (s *Store) Recover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout/2)
	defer cancel()
	_, err := s.pool.Exec(ctx, `
		select pg_terminate_backend(pid) from pg_stat_activity
		where datname = current_database() and usename = current_user and application_name = $1
		  and wait_event in ('ClientRead', 'ClientWrite') and state_change < now() - $2::interval`,
		batchApplicationName, s.timeout)
	if err != nil && sqlState(err) == "" {
		return s.diagnose(err)
	}
	_, err = s.Rules(ctx)
	return err
}
