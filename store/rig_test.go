package store_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/lock"
)

// rig is a store with a side door to its database.
type rig struct {
	*store.Store
	t   *testing.T
	url string
	db  *pgxpool.Pool
}

// patient keeps a loaded machine from turning a staged wait into a time-out.
const patient = time.Minute

func newRig(t *testing.T, catalog string) *rig {
	t.Helper()
	_, url := storetest.Open(t, catalog)
	db, err := pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return &rig{storetest.Connect(t, url, store.Options{Timeout: patient}), t, url, db}
}

// withRedis returns a replica whose Redis grants it every key, as one that was
// flushed would.
func (r *rig) withRedis() *store.Store {
	options, err := redis.ParseURL(servertest.Redis(r.t))
	require.NoError(r.t, err)
	rdb := redis.NewClient(options)
	r.t.Cleanup(func() { _ = rdb.Close() })
	locker := lock.NewRedis(rdb, lock.RedisOptions{Namespace: rand.Text(), Timeout: patient, BestEffort: true})
	return storetest.Connect(r.t, r.url, store.Options{Locker: locker, Timeout: patient})
}

func (r *rig) withoutRedis() *store.Store {
	return storetest.Connect(r.t, r.url, store.Options{Timeout: patient})
}

func (r *rig) exec(sql string) {
	r.t.Helper()
	_, err := r.db.Exec(r.t.Context(), sql)
	require.NoError(r.t, err)
}

func (r *rig) rows(sql string) []string {
	r.t.Helper()
	rows, _ := r.db.Query(r.t.Context(), "select v::text from ("+sql+") q (v)")
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r.t, err)
	return values
}

// awaitBlocked waits until that many transactions wait for a lock.
func (r *rig) awaitBlocked(n string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		require.Equal(t, []string{n}, r.rows(`select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`))
	}, patient, 5*time.Millisecond)
}

// settleOn settles events that name their types, and returns their outcomes.
func settleOn(t *testing.T, s *store.Store, lines ...string) []string {
	verdicts, err := s.Settle(t.Context(), decodeAll(lines))
	assert.NoError(t, err) //nolint:testifylint // Also called off the test's goroutine.
	return outcomes(verdicts)
}

func decodeAll(lines []string) []grants.Event {
	events := make([]grants.Event, len(lines))
	for i, line := range lines {
		events[i] = grants.Decode("", []byte(line))
	}
	return events
}

func outcomes(verdicts []grants.Verdict) []string {
	var words []string
	for _, v := range verdicts {
		words = append(words, strings.TrimSpace(string(v.Outcome)+" "+string(v.Reason)))
	}
	return words
}
