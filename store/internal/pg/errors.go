package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrNotMigrated means that the schema is missing or too old.
	ErrNotMigrated = errors.New("the database has no up-to-date grantworker schema; run `grantworker migrate`")
	// ErrNoCatalog means that no catalog was ever applied.
	ErrNoCatalog = errors.New("the database has no catalog yet; run `grantworker catalog apply FILE`")
	// ErrTooLarge means that a batch has more lines than one transaction should take.
	ErrTooLarge = errors.New("the batch has too many lines for one transaction")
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
	lockNotAvailable     = "55P03"
	queryCanceled        = "57014"
)

// serverFaults are the classes of SQLSTATE that no event can be the cause of: connections,
// transaction state, pooling, logging in, a missing schema, resources, shutdown and I/O.
var serverFaults = []string{"08", "25", "26", "28", "3D", "3F", "53", "57", "58", "XX"}

// Fault is what an error says about the work that met it.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Outage has nothing to do with the work.
	Outage
	// Raced means that a guard failed, so deciding again may succeed.
	Raced
	// Failed is any other error of a statement: a value that Postgres rejects, a broken
	// constraint, or something that a trigger raised.
	Failed
	// Blocked means that a lock was held for too long.
	Blocked
	TooSlow
	TooLarge
)

// Classify says what kind of fault an error is.
func Classify(err error) Fault {
	pgErr, fromServer := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	switch code := sqlState(err); {
	case err == nil:
		return NoFault
	case errors.Is(err, ErrTooLarge):
		return TooLarge
	case code == queryCanceled, errors.Is(err, context.DeadlineExceeded) && !connecting:
		return TooSlow
	case !fromServer || connecting || slices.Contains(serverFaults, code[:2]), code == duplicateStatement:
		return Outage
	case code == uniqueViolation, code == serializationFailure, code == deadlockDetected,
		code == checkViolation && strings.HasPrefix(pgErr.ConstraintName, "within_"):
		return Raced
	case code == lockNotAvailable:
		return Blocked
	}
	return Failed
}

// Describe words a fault for the record of a parked event.
func Describe(err error) string {
	switch pgErr, fromServer := errors.AsType[*pgconn.PgError](err); {
	case Classify(err) == Blocked:
		return "another transaction holds a lock that this event, or one in its batch, needs: " + err.Error()
	case fromServer:
		return "Postgres would not store the event: " + pgErr.Message
	}
	return "Postgres did not store the event in time"
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// Diagnose words an error for an operator, and drops the pool's connections if
// it shows that they lead nowhere.
func (db *DB) Diagnose(err error) error {
	_, network := errors.AsType[net.Error](err)
	switch code := sqlState(err); {
	case err == nil:
		db.answered.Store(new(time.Now()))
	case code == undefinedTable || code == undefinedSchema:
		return ErrNotMigrated
	case code == duplicateStatement || code == unknownStatement:
		return fmt.Errorf("%w; behind PgBouncer before 1.21, add default_query_exec_mode=cache_describe to the database URL", err)
	case errors.Is(err, context.DeadlineExceeded):
		// A busy server still answers someone, and new connections would only add to its
		// load. One that has been silent may be gone, without closing any.
		if last := db.answered.Load(); time.Since(*last) > db.Timeout*2/3 && db.answered.CompareAndSwap(last, new(time.Now())) {
			db.Pool.Reset()
		}
	case code == readOnlyTransaction, code == "" && network && !errors.Is(err, context.Canceled):
		db.Pool.Reset()
	}
	return err
}
