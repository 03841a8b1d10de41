package store

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/lock"
)

// access says how a transaction stands to the others.
type access int

const (
	// snapshot reads one consistent state, and blocks nobody.
	snapshot access = iota
	// unruled writes what no rule depends on.
	unruled
	// shared keeps the rules from changing until the transaction ends.
	shared
	// exclusive waits for the shared transactions to end and holds off new ones.
	exclusive
)

// rulesLock is the advisory lock behind shared and exclusive ("grantwkr").
const rulesLock = "7454127460279872370"

// batchApplicationName marks the transactions that [Store.Recover] may end.
const batchApplicationName = "grantworker batch"

// tx is an open transaction. Statements can be run on it at once, or queued to
// share a round trip.
type tx struct {
	*pgxpool.Conn
	store  *Store
	queued *pgx.Batch

	// These are known after the first flush.
	rules        *grants.Rules
	rulesVersion int64
	// now is when the transaction began, which is also the time on what it writes.
	now time.Time
	// replicated is whether commits wait for a standby.
	replicated bool
	// anyDismissed is whether a well-formed event was ever dismissed.
	anyDismissed bool
	// recounted are the items whose changes have to be noted for a [recount].
	recounted []int64

	// changedUsers have their cached backpacks dropped after the commit.
	changedUsers []string
	// outboxRows are the ids of the rows that tell of those changes.
	outboxRows []int64
}

// txOptions describe a transaction.
type txOptions struct {
	access access
	// timeout defaults to the store's, which suits work on a user's path. Such
	// work must use indexes, so it is also planned that way whatever the
	// statistics say. Work that scans a table gives a timeout of its own.
	timeout time.Duration
}

// transact runs fn in a transaction whose rules are loaded, and commits. It runs
// fn again after a deadlock or a serialization failure. With no catalog yet,
// t.rules.CatalogVersion is 0.
func (s *Store) transact(ctx context.Context, opts txOptions, fn func(context.Context, *tx) error) error {
	for attempt := 0; ; attempt++ {
		err := s.pipeline(ctx, opts, func(ctx context.Context, t *tx) error {
			if err := t.flush(ctx); err != nil {
				return err
			}
			return fn(ctx, t)
		})
		if code := sqlState(err); code != serializationFailure && code != deadlockDetected || attempt == s.retries {
			return err
		}
	}
}

// pipeline is one try of a transaction, whose BEGIN is only queued when fn
// starts, and whose COMMIT travels with whatever fn leaves queued. Locks taken
// under fn's context are held until the transaction has ended.
func (s *Store) pipeline(ctx context.Context, opts txOptions, fn func(context.Context, *tx) error) error {
	short := opts.timeout == 0
	if short {
		opts.timeout = s.timeout
	}
	bounded, cancel := context.WithTimeout(ctx, opts.timeout)
	defer cancel()
	scoped, end := lock.Scope(bounded)
	defer end()

	conn, err := s.pool.Acquire(scoped)
	if err != nil {
		return s.diagnose(err)
	}
	defer conn.Release() // which closes a connection that is still in a transaction
	t := &tx{Conn: conn, store: s, queued: &pgx.Batch{}, rules: s.rules.Load()}
	t.queueBegin(opts, short)
	if err = fn(scoped, t); err == nil {
		t.queued.Queue("commit").Exec(checkCommitted)
		err = t.send(scoped)
		// Even after an error, since the commit may have happened.
		s.cache.Invalidate(context.WithoutCancel(ctx), t.changedUsers...)
		s.invalidated.add(t.outboxRows)
	}
	if pg := conn.Conn().PgConn(); err != nil && !pg.IsClosed() && pg.TxStatus() != 'I' {
		_, _ = conn.Exec(scoped, "rollback") // only to keep the connection
	}
	return s.diagnose(err)
}

// Every setting is local to the transaction, so a pooler can sit in between.
func (t *tx) queueBegin(opts txOptions, short bool) {
	if opts.access == snapshot {
		t.queued.Queue("begin isolation level repeatable read, read only")
	} else {
		t.queued.Queue("begin isolation level read committed")
	}
	// However long its statements may take, a transaction that others wait for must
	// not outlive a client that froze or was cut off.
	blocking, idle := short || opts.access == exclusive, opts.timeout
	if blocking {
		idle = t.store.timeout
	}
	t.queued.Queue(`select
		set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $2, true),
		set_config('jit', 'off', true),
		case when current_setting('synchronous_commit') <> 'remote_apply' then set_config('synchronous_commit', 'on', true) end,
		case when $3 then set_config('enable_seqscan', 'off', true) || set_config('plan_cache_mode', 'force_generic_plan', true) end,
		case when $4 then set_config('application_name', '`+batchApplicationName+`', true) end`,
		milliseconds(opts.timeout), milliseconds(idle), short, blocking)
	switch opts.access {
	case shared:
		t.queued.Queue("select pg_advisory_xact_lock_shared(" + rulesLock + ")")
	case exclusive:
		t.queued.Queue("select pg_advisory_xact_lock(" + rulesLock + ")")
	case snapshot, unruled:
	}
	// A statement of its own, so that it sees what the lock's last holder wrote.
	t.queued.Queue(`select version, now(), current_setting('synchronous_standby_names') <> '',
		exists (select from grantworker.dismissed_events where reason <> 'malformed'), case when recount_until > now() then recounted end
		from grantworker.rules where only_row`).QueryRow(func(row pgx.Row) error {
		return row.Scan(&t.rulesVersion, &t.now, &t.replicated, &t.anyDismissed, &t.recounted)
	})
}

// queueExclusive makes an unruled transaction exclusive from here on.
func (t *tx) queueExclusive() {
	t.queued.Queue(`select set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('application_name', '`+batchApplicationName+`', true), pg_advisory_xact_lock(`+rulesLock+`)`, milliseconds(t.store.timeout))
}

// queueCustomPlans has each later query planned for its own values, for when the
// best index depends on how common those are.
func (t *tx) queueCustomPlans() { t.queued.Queue(`set local plan_cache_mode = force_custom_plan`) }

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

// flush sends what is queued, and brings t.rules up to date.
func (t *tx) flush(ctx context.Context) error {
	if err := t.send(ctx); err != nil || t.rules.Version == t.rulesVersion {
		return err
	}
	return t.loadRules(ctx)
}

func (t *tx) send(ctx context.Context) error {
	if t.queued.Len() == 0 {
		return nil
	}
	batch := t.queued
	t.queued = &pgx.Batch{}
	return t.SendBatch(ctx, batch).Close()
}

// queueStandbyWait is for a transaction that writes nothing, but whose caller
// will vouch for what it read. A commit is visible before a synchronous standby
// has it if its wait was cut short, and a failover would then undo it. Writing
// to the log makes this commit wait until the standby has all that came before.
func (t *tx) queueStandbyWait() {
	if t.replicated {
		t.queued.Queue(`select pg_logical_emit_message(true, 'grantworker', ''::text)`)
	}
}

// queueRows queues a query, and calls each after scanning a row into dest.
func (t *tx) queueRows(sql string, args, dest []any, each func() error) {
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, dest, each)
		return err
	})
}

// checkCommitted catches a COMMIT that Postgres turned into a ROLLBACK because
// an earlier statement had failed.
func checkCommitted(tag pgconn.CommandTag) error {
	if tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return nil
}
