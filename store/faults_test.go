package store_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

const parkedDetails = `select business_id || ' ' || reason || ': ' || detail collate "C" from grantworker.parked_events order by 1`

func TestAnEventThatPostgresRejectsIsParkedAlone(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	// A unique index looks like a lost race at first, but fails however often the batch is decided.
	r.Exec(`alter table grantworker.ledger add constraint no_13 check (uid <> '13');
		create unique index stray on grantworker.ledger (item_id) where uid = '3'`)

	require.Equal(t, []string{"granted", "granted", "parked failed", "duplicate", "parked failed", "granted"}, storetest.Settle(t, r.Store,
		buy("A", 1, 1, 1), buy("B", 3, 1, 1), buy("C", 13, 5, 1), buy("A", 1, 1, 1), buy("stray", 3, 1, 1), buy("D", 4, 5, 1)))
	require.Equal(t, []string{
		`C failed: Postgres would not store the event: new row for relation "ledger" violates check constraint "no_13"`,
		`stray failed: Postgres would not store the event: duplicate key value violates unique constraint "stray"`,
	}, r.Rows(parkedDetails))
}

func TestAReleasedEventThatPostgresRejectsDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "items: [{id: 2, name: Other, kind: consumable}]")
	r.Exec(`alter table grantworker.ledger add constraint no_13 check (uid <> '13')`)
	storetest.Settle(t, r.Store, buy("A", 1, 1, 1), buy("B", 13, 1, 1), buy("C", 3, 1, 1))
	storetest.Apply(t, r.Store, raceCatalog)

	_, verdicts, err := r.Release(t.Context(), 10)
	require.NoError(t, err)
	require.Equal(t, []string{"granted", "granted", "parked failed"}, storetest.Outcomes(verdicts))
}

func TestADeadlockIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	r.Exec(`create sequence tries;
		create function deadlock_twice() returns trigger language plpgsql as $$ begin
			if nextval('tries') < 3 then raise deadlock_detected; end if;
			return null;
		end $$;
		create trigger deadlock_twice after insert on grantworker.ledger execute function deadlock_twice()`)
	require.Equal(t, []string{"granted"}, storetest.Settle(t, r.Store, buy("A", 1, 5, 1)))
	require.Equal(t, []string{"1"}, r.Rows(`select granted from grantworker.item_config where id = 5`))
}

func TestCommitsAreSynchronousWhateverTheDatabaseSays(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	r.Exec(`do $$ begin execute format('alter database %I set synchronous_commit = off', current_database()); end $$;
		alter table grantworker.ledger add column was text default current_setting('synchronous_commit')`)
	storetest.Settle(t, r.Replica(), buy("A", 1, 1, 1))
	require.Equal(t, []string{"on"}, r.Rows(`select was from grantworker.ledger`))
}

// The frozen replica has sent part of a pipeline, so its session counts as
// neither idle nor running, and no time-out of the server's ends it.
func TestATransactionFrozenHalfwayIsEnded(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	frozen, err := pgconn.Connect(t.Context(), r.URL)
	require.NoError(t, err)
	defer frozen.Close(context.Background())
	require.NoError(t, frozen.Exec(t.Context(), `begin; set local application_name = 'grantworker batch';
		set local idle_in_transaction_session_timeout = '1min'; set local statement_timeout = '1min'`).Close())
	frozen.Frontend().SendParse(&pgproto3.Parse{Query: `update grantworker.item_config set granted = 1 where id = 5`})
	frozen.Frontend().SendBind(&pgproto3.Bind{})
	frozen.Frontend().SendExecute(&pgproto3.Execute{})
	require.NoError(t, frozen.Frontend().Flush())
	require.Eventually(t, func() bool {
		return len(r.Rows(`select pid from pg_stat_activity where datname = current_database() and backend_xid is not null`)) > 0
	}, storetest.Patience, 5*time.Millisecond)

	replica := storetest.Connect(t, r.URL, store.Options{Timeout: 500 * time.Millisecond})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := replica.Settle(t.Context(), storetest.Events(buy("A", 1, 5, 1)))
		require.NoError(c, err)
	}, storetest.Patience/2, 10*time.Millisecond)
	require.Equal(t, []string{"granted"}, r.Rows(`select outcome from grantworker.receipts`))
}

const standbyWaits = `select count(*) from pg_stat_activity where wait_event = 'SyncRep' and application_name like 'grantworker%'`

// A commit whose wait for the standby is cancelled is visible all the same.
func TestNothingIsVouchedForBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	postgres, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir(), Settings: map[string]string{"fsync": "off"}})
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	r := storetest.On(t, postgres.URL(), raceCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 1, 1))

	standbys := func(names string) {
		r.Exec(`alter system set synchronous_standby_names = '` + names + `'`)
		r.Exec(`select pg_reload_conf()`)
	}
	defer standbys("")
	standbys("absent")
	// Until the server has taken the setting in, commits still go through.
	hasty := storetest.Connect(t, r.URL, store.Options{Timeout: 300 * time.Millisecond})
	var order string
	require.Eventually(t, func() bool {
		id := rand.Text()
		order = buy(id, 1, 1, 1)
		_, err := hasty.Settle(t.Context(), storetest.Events(order))
		r.AwaitRows(standbyWaits, "0")
		return err != nil && len(r.Rows(`select 1 from grantworker.receipts where business_id = '`+id+`'`)) == 1
	}, storetest.Patience, time.Millisecond)

	var answered atomic.Int32
	var both sync.WaitGroup
	both.Go(func() {
		assert.Equal(t, []string{"duplicate"}, storetest.Settle(t, r.Store, order))
		answered.Add(1)
	})
	both.Go(func() {
		_, err := r.Relay(t.Context(), time.Minute, func(_ context.Context, m []store.OutboxMessage) (int, error) { answered.Add(1); return len(m), nil })
		assert.NoError(t, err)
	})
	r.AwaitRows(standbyWaits, "2")
	require.Zero(t, answered.Load())
	standbys("")
	both.Wait()
	require.EqualValues(t, 2, answered.Load())
}

func TestRefundsOfAMuchClaimedOrderTakeLinearWork(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	var orders, refunds []string
	for uid := range 2000 {
		orders = append(orders, buy("0", uid, 1, 1))
		refunds = append(refunds, fmt.Sprintf(`{"type":"refund","order_id":0,"uid":%d}`, uid))
	}
	storetest.Settle(t, r.Store, orders...)
	require.Len(t, decide.Batch{Events: storetest.Events(refunds...)}.Needs(r.KnownRules(), decide.NewFacts()).Refunds, 1)
	require.Equal(t, []string{"revoked", "parked conflict"}, slices.Compact(storetest.Settle(t, r.Store, refunds...)))
}
