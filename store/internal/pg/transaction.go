package pg

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Access says how a transaction stands to the rules' lock.
type Access int

// The kinds of access.
const (
	// Snapshot reads one consistent state, and blocks nobody.
	Snapshot Access = iota
	// Unlocked writes what does not depend on the rules.
	Unlocked
	// Shared keeps the rules from changing until the transaction ends.
	Shared
	// Exclusive waits for the shared transactions to end, and holds off new ones.
	Exclusive
)

// LongTimeout bounds an operator's transaction that may scan the ledger.
const LongTimeout = 30 * time.Minute

// blockingApplicationName marks the transactions that [DB.EndStalledSessions] may end.
const blockingApplicationName = "grantworker batch"

// Options describe a transaction.
type Options struct {
	Access Access
	// Timeout is for work that may scan a table. Without one, a transaction is short:
	// it gets the pool's time-out, and index scans whatever the statistics say.
	Timeout time.Duration
	// Stretch doubles a short transaction's time so many times.
	Stretch int
	// LockTimeout, if not 0, bounds each wait for a lock other than the rules'.
	LockTimeout time.Duration
}

// Tx is an open transaction. Statements are queued, and sent together by Flush or Commit.
type Tx struct {
	State
	// ChangedUsers have their cached backpacks dropped after the commit.
	ChangedUsers []string

	db     *DB
	conn   *pgxpool.Conn
	queued *pgx.Batch
	ctx    context.Context
	cancel context.CancelFunc
}

// Begin takes a connection and queues the start of a transaction, all of which runs
// under ctx. The caller must call [Tx.End].
func (db *DB) Begin(ctx context.Context, opts Options) (*Tx, error) {
	timeout, short := cmp.Or(opts.Timeout, db.Timeout<<opts.Stretch), opts.Timeout == 0
	ctx, cancel := context.WithTimeout(ctx, timeout)
	conn, err := db.Pool.Acquire(ctx)
	if err != nil {
		cancel()
		return nil, db.Diagnose(err)
	}
	t := &Tx{Rules: db.KnownRules(), db: db, conn: conn, queued: &pgx.Batch{}, ctx: ctx, cancel: cancel}
	if opts.Access == Snapshot {
		t.Queue("begin isolation level repeatable read, read only")
	} else {
		t.Queue("begin isolation level read committed")
	}
	// Every setting is local to the transaction, so a pooler can sit in between.
	settings := `select set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('jit', 'off', true),
		case when current_setting('synchronous_commit') <> 'remote_apply' then set_config('synchronous_commit', 'on', true) end`
	if short {
		settings += ", " + indexPlans + ", " + markBlocking
	}
	t.Queue(settings, milliseconds(timeout))
	switch opts.Access {
	case Shared:
		t.Queue("select pg_advisory_xact_lock_shared(" + rulesLock + ")")
	case Exclusive:
		t.QueueExclusive()
	case Snapshot, Unlocked:
	}
	if opts.LockTimeout > 0 {
		t.Queue(`select set_config('lock_timeout', $1, true)`, milliseconds(max(opts.LockTimeout, time.Millisecond)))
	}
	return t, nil
}

const (
	markBlocking = `set_config('application_name', '` + blockingApplicationName + `', true)`
	indexPlans   = `set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('plan_cache_mode', 'force_generic_plan', true)`
)

// QueueIndexPlans has a long transaction's later queries planned as a short one's are.
func (t *Tx) QueueIndexPlans() { t.Queue("select " + indexPlans) }

// QueueCustomPlans has each later query planned for its own values, for when the
// best index depends on how common those are.
func (t *Tx) QueueCustomPlans() { t.Queue(`set local plan_cache_mode = force_custom_plan`) }

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// Queue queues a statement whose rows are of no interest.
func (t *Tx) Queue(sql string, args ...any) { t.queued.Queue(sql, args...) }

// QueueExplained is [Tx.Queue] for a statement whose error goes through explain.
func (t *Tx) QueueExplained(explain func(error) error, sql string, args ...any) {
	t.queued.Queue(sql, args...).Fn = func(results pgx.BatchResults) error {
		if _, err := results.Exec(); err != nil {
			return explain(err)
		}
		return nil
	}
}

// QueueRows queues a query. Each of its rows is scanned into dest, and then each is
// called, unless it is nil.
func (t *Tx) QueueRows(sql string, args, dest []any, each func() error) {
	if each == nil {
		each = func() error { return nil }
	}
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, dest, each)
		return err
	})
}

// Flush sends what is queued. After the first, the transaction's [State] is known.
func (t *Tx) Flush() error {
	if t.Now.IsZero() {
		return t.readState()
	}
	return t.send()
}

func (t *Tx) send() error {
	if t.queued.Len() == 0 {
		return nil
	}
	batch := t.queued
	t.queued = &pgx.Batch{}
	return t.conn.SendBatch(t.ctx, batch).Close()
}

// QueueStandbyWait is for a transaction that may write nothing, but whose caller
// will vouch for what it read. A commit is visible before a synchronous standby
// has it if its wait was cut short, and a failover would then undo it. Writing
// to the log makes this commit wait until the standby has all that came before.
func (t *Tx) QueueStandbyWait() {
	if t.replicated {
		t.Queue(`select pg_logical_emit_message(true, 'grantworker', ''::text)`)
	}
}

// Commit sends what is queued and commits, in one round trip.
func (t *Tx) Commit() error {
	t.queued.Queue("commit").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" { // Postgres rolls back instead if a statement has failed.
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	err := t.send()
	// Even after an error, since the commit may have happened.
	t.db.Cache.Invalidate(context.WithoutCancel(t.ctx), slices.Compact(t.ChangedUsers)...)
	return err
}

// End rolls back unless the transaction has committed, gives the connection back,
// and passes the caller's error through [DB.Diagnose].
func (t *Tx) End(err *error) {
	if conn := t.conn.Conn().PgConn(); !conn.IsClosed() && conn.TxStatus() != 'I' {
		_, _ = t.conn.Exec(t.ctx, "rollback") // If this fails, Release closes the connection.
	}
	t.conn.Release()
	t.cancel()
	*err = t.db.Diagnose(*err)
}
