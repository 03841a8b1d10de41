package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/lock"
	"github.com/grantworker/grantworker/store/report"
)

// Patience keeps a loaded machine from turning a staged wait into a time-out.
const Patience = time.Minute

// Rig is a store with a side door to its database.
type Rig struct {
	*store.Store
	URL string

	t    testing.TB
	pool *pgxpool.Pool
}

// New returns a rig on a new database, which has the catalog; "" stands for the
// example catalog.
func New(t testing.TB, catalogYAML string) *Rig {
	t.Helper()
	return On(t, servertest.Database(t), catalogYAML)
}

// On is [New] for an empty database of the test's own.
func On(t testing.TB, url, catalogYAML string) *Rig {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	r := &Rig{URL: url, t: t, pool: pool}
	r.Store = r.Replica()
	require.NoError(t, r.Migrate(t.Context(), nil))
	Apply(t, r.Store, catalogYAML)
	return r
}

// Replica opens another store, which shares no locks with the others.
func (r *Rig) Replica() *store.Store {
	return Connect(r.t, r.URL, store.Options{Timeout: Patience})
}

// ReplicaWithRedis opens another store, whose Redis grants it every key, as one
// that was flushed would.
func (r *Rig) ReplicaWithRedis() *store.Store {
	locker := lock.NewRedis(Redis(r.t), lock.RedisOptions{Namespace: rand.Text(), Timeout: Patience, BestEffort: true})
	return Connect(r.t, r.URL, store.Options{Locker: locker, Timeout: Patience})
}

// Redis connects to the Redis that the tests share.
func Redis(t testing.TB) *redis.Client {
	options, err := redis.ParseURL(servertest.Redis(t))
	require.NoError(t, err)
	rdb := redis.NewClient(options)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

// Exec runs statements through the side door.
func (r *Rig) Exec(sql string) {
	r.t.Helper()
	_, err := r.pool.Exec(context.Background(), sql)
	require.NoError(r.t, err)
}

// Rows runs a query of one column, and returns its values as text.
func (r *Rig) Rows(sql string) []string {
	r.t.Helper()
	rows, _ := r.pool.Query(context.Background(), "select v::text from ("+sql+") q (v)") // The error comes with the rows.
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r.t, err)
	return values
}

// AwaitRows waits until [Rig.Rows] returns the wanted values.
func (r *Rig) AwaitRows(sql string, want ...string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		require.Equal(t, append([]string{}, want...), r.Rows(sql), sql)
	}, Patience, 5*time.Millisecond)
}

// SetTime moves the database's time, which then runs on. It must not go back past what has been settled.
func (r *Rig) SetTime(to time.Time) {
	r.t.Helper()
	r.Exec(fmt.Sprintf(`create or replace function grantworker.now() returns timestamptz language sql stable parallel safe
		return statement_timestamp() + make_interval(secs => %f)`, time.Until(to).Seconds()))
}

// Blocked is a query for the number of transactions that wait for a lock.
const Blocked = `select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`

// AwaitBlocked waits until that many transactions wait for a lock.
func (r *Rig) AwaitBlocked(n int) {
	r.t.Helper()
	r.AwaitRows(Blocked, strconv.Itoa(n))
}

// Hold runs sql in a transaction, which keeps its locks until release commits it.
func (r *Rig) Hold(sql string) (release func()) {
	r.t.Helper()
	tx, err := r.pool.Begin(r.t.Context())
	require.NoError(r.t, err)
	// A test that fails must not leave a store waiting, whose clean-up would then hang.
	context.AfterFunc(r.t.Context(), func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(r.t.Context(), sql)
	require.NoError(r.t, err)
	return func() { require.NoError(r.t, tx.Commit(r.t.Context())) }
}

// HoldWrites stops every settling transaction after its reads, until release is called.
func (r *Rig) HoldWrites() (release func()) {
	r.t.Helper()
	return r.Hold(`lock grantworker.ledger, grantworker.messages, grantworker.parked_events in share mode`)
}

// HoldLines is [Rig.HoldWrites] for only the transactions that add a line which meets the
// condition. It needs the ledger to itself for a moment, and may be called once.
func (r *Rig) HoldLines(condition string) (release func()) {
	r.t.Helper()
	r.Exec(`create function held() returns trigger language plpgsql as $$ begin
			if (select ` + condition + ` from (select new.*) line) then perform pg_advisory_xact_lock_shared(1); end if;
			return new;
		end $$;
		create trigger held before insert on grantworker.ledger for each row execute function held()`)
	return r.Hold(`select pg_advisory_xact_lock(1)`)
}

// Audit returns the [Findings] of an audit of the database.
func (r *Rig) Audit() map[string]string {
	r.t.Helper()
	audit, err := report.RunAudit(context.Background(), r.Store)
	require.NoError(r.t, err)
	for _, d := range audit.Discrepancies {
		require.NotEmpty(r.t, d.Problem, d.Check)
	}
	return Findings(audit)
}

// Findings returns an audit's examples under their checks. It leaves out that the
// shared server runs without fsync.
func Findings(audit report.Audit) map[string]string {
	all := map[string]string{}
	for _, d := range audit.Discrepancies {
		if examples := slices.DeleteFunc(slices.Clone(d.Examples), func(e string) bool { return e == "fsync is off" }); len(examples) > 0 {
			all[d.Check] = strings.Join(examples, "; ")
		}
	}
	return all
}
