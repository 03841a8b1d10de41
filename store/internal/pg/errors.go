package pg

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

// Raced reports whether a guard failed, so that deciding again may succeed.
func Raced(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	switch pgErr.Code {
	case uniqueViolation, serializationFailure, deadlockDetected:
		return true
	case checkViolation:
		return strings.HasPrefix(pgErr.ConstraintName, "within_")
	}
	return false
}

// Rejection gives Postgres's words if it refused the values themselves: a data
// exception, a broken constraint, or an index key that is too long. Otherwise it is empty.
func Rejection(err error) string {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (strings.HasPrefix(pgErr.Code, "22") || strings.HasPrefix(pgErr.Code, "23") || pgErr.Code == "54000") {
		return pgErr.Message
	}
	return ""
}

// Diagnose words an error for an operator, and drops the pool's connections if
// it shows that they lead nowhere.
func (db *DB) Diagnose(err error) error {
	_, network := errors.AsType[net.Error](err)
	switch code := sqlState(err); {
	case code == undefinedTable || code == undefinedSchema:
		return ErrNotMigrated
	case code == duplicateStatement || code == unknownStatement:
		return fmt.Errorf("%w; behind PgBouncer before 1.21, add default_query_exec_mode=cache_describe to the database URL", err)
	case code == readOnlyTransaction, code == "" && network && !errors.Is(err, context.Canceled):
		db.Pool.Reset()
	}
	return err
}
