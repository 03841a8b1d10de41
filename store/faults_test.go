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
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

const parkedDetails = `select business_id || ' ' || reason || ': ' || detail collate "C" from grantworker.parked_events order by 1`

func TestAnEventThatPostgresRejectsIsParkedAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	r.exec(`alter table grantworker.user_backpack add constraint no_13 check (uid <> '13');
		insert into grantworker.user_backpack (idempotent, uid, item_id, quantity, remaining) values ('1_3_stray', '9', 1, 1, 1)`)

	require.Equal(t, []string{"granted", "granted", "parked malformed", "duplicate", "parked malformed", "granted"}, settleOn(t, r.Store,
		buy("A", 1, 1, 1), buy("B", 2, 1, 1), buy("C", 13, 5, 1), buy("A", 1, 1, 1), buy("stray", 3, 1, 1), buy("D", 4, 5, 1)))
	require.Equal(t, []string{
		`C malformed: Postgres would not store the event: new row for relation "user_backpack" violates check constraint "no_13"`,
		`stray malformed: Postgres would not store the event: duplicate key value violates unique constraint "user_backpack_pkey"`,
	}, r.rows(parkedDetails))
}

func TestAReleasedEventThatPostgresRejectsDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, "items: [{id: 2, name: Other, kind: consumable}]")
	r.exec(`alter table grantworker.user_backpack add constraint no_13 check (uid <> '13')`)
	settleOn(t, r.Store, buy("A", 1, 1, 1), buy("B", 13, 1, 1), buy("C", 3, 1, 1))
	storetest.Apply(t, r.Store, raceCatalog)

	_, verdicts, err := r.Release(t.Context(), 10)
	require.NoError(t, err)
	require.Equal(t, []string{"granted", "parked malformed", "granted"}, outcomes(verdicts))
}

func TestADeadlockIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	r.exec(`create sequence tries;
		create function deadlock_twice() returns trigger language plpgsql as $$ begin
			if nextval('tries') < 3 then raise deadlock_detected; end if;
			return null;
		end $$;
		create trigger deadlock_twice after insert on grantworker.user_backpack execute function deadlock_twice()`)
	require.Equal(t, []string{"granted"}, settleOn(t, r.Store, buy("A", 1, 5, 1)))
	require.Equal(t, []string{"1"}, r.rows(`select granted from grantworker.item_config where id = 5`))
}

func TestCommitsAreSynchronousWhateverTheDatabaseSays(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	r.exec(`do $$ begin execute format('alter database %I set synchronous_commit = off', current_database()); end $$;
		alter table grantworker.receipts add column was text default current_setting('synchronous_commit')`)
	settleOn(t, r.withoutRedis(), buy("A", 1, 1, 1))
	require.Equal(t, []string{"on"}, r.rows(`select was from grantworker.receipts`))
}

// The frozen replica has sent part of a pipeline, so its session counts as
// neither idle nor running, and no time-out of the server's ends it.
func TestATransactionFrozenHalfwayIsEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	frozen, err := pgconn.Connect(t.Context(), r.url)
	require.NoError(t, err)
	defer frozen.Close(context.Background())
	require.NoError(t, frozen.Exec(t.Context(), `begin; set local application_name = 'grantworker batch';
		set local idle_in_transaction_session_timeout = '1min'; set local statement_timeout = '1min'`).Close())
	frozen.Frontend().SendParse(&pgproto3.Parse{Query: `update grantworker.item_config set granted = 1 where id = 5`})
	frozen.Frontend().SendBind(&pgproto3.Bind{})
	frozen.Frontend().SendExecute(&pgproto3.Execute{})
	require.NoError(t, frozen.Frontend().Flush())
	require.Eventually(t, func() bool {
		return len(r.rows(`select pid from pg_stat_activity where datname = current_database() and backend_xid is not null`)) > 0
	}, patient, 5*time.Millisecond)

	replica := storetest.Connect(t, r.url, store.Options{Timeout: 500 * time.Millisecond})
	_, err = replica.Settle(t.Context(), decodeAll([]string{buy("A", 1, 5, 1)}))
	require.Error(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, replica.Recover(t.Context()))
		_, err := replica.Settle(t.Context(), decodeAll([]string{buy("A", 1, 5, 1)}))
		require.NoError(c, err)
	}, patient/2, 10*time.Millisecond)
	require.Equal(t, []string{"granted"}, r.rows(`select outcome from grantworker.receipts`))
}

// A commit whose wait for the standby is cancelled is visible all the same.
func TestNothingIsVouchedForBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	postgres, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir(), Settings: map[string]string{"fsync": "off"}})
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	db, err := pgxpool.New(t.Context(), postgres.URL())
	require.NoError(t, err)
	t.Cleanup(db.Close)
	r := &rig{storetest.Connect(t, postgres.URL(), store.Options{Timeout: patient}), t, postgres.URL(), db}
	require.NoError(t, r.Migrate(t.Context(), nil))
	storetest.Apply(t, r.Store, raceCatalog)
	settleOn(t, r.Store, buy("A", 1, 1, 1))

	standbys := func(names string) {
		r.exec(`alter system set synchronous_standby_names = '` + names + `'`)
		r.exec(`select pg_reload_conf()`)
	}
	defer standbys("")
	standbys("absent")
	// Until the server has taken the setting in, commits still go through.
	hasty := storetest.Connect(t, r.url, store.Options{Timeout: 300 * time.Millisecond})
	var order string
	require.Eventually(t, func() bool {
		id := rand.Text()
		order = buy(id, 1, 1, 1)
		_, err := hasty.Settle(t.Context(), decodeAll([]string{order}))
		r.awaitStandbyWaits("0")
		return err != nil && len(r.rows(`select 1 from grantworker.receipts where business_id = '`+id+`'`)) == 1
	}, patient, time.Millisecond)

	var answered atomic.Int32
	var both sync.WaitGroup
	both.Go(func() {
		assert.Equal(t, []string{"duplicate"}, settleOn(t, r.Store, order))
		answered.Add(1)
	})
	both.Go(func() {
		_, err := r.Relay(t.Context(), func(context.Context, []store.OutboxMessage) error { answered.Add(1); return nil })
		assert.NoError(t, err)
	})
	r.awaitStandbyWaits("2")
	require.Zero(t, answered.Load())
	standbys("")
	both.Wait()
	require.EqualValues(t, 2, answered.Load())
}

func (r *rig) awaitStandbyWaits(n string) {
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		require.Equal(t, []string{n}, r.rows(`select count(*) from pg_stat_activity where wait_event = 'SyncRep' and application_name like 'grantworker%'`))
	}, patient/2, 10*time.Millisecond)
}

func TestRefundsOfAMuchClaimedOrderTakeLinearWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	var orders, refunds []string
	for uid := range 2000 {
		orders = append(orders, buy("0", uid, 1, 1))
		refunds = append(refunds, fmt.Sprintf(`{"type":"refund","order_id":0,"uid":%d}`, uid))
	}
	settleOn(t, r.Store, orders...)
	require.Len(t, r.KnownRules().Needs(decodeAll(refunds), func(int) bool { return false }).Refunds, 1)
	require.Equal(t, []string{"revoked", "parked conflict"}, slices.Compact(settleOn(t, r.Store, refunds...)))
}

// The added column shows what the server would do if the command froze at that point.
func TestAnOperatorsLockDoesNotOutliveItsClient(t *testing.T) {
	t.Parallel()
	r := newRig(t, raceCatalog)
	r.exec(`alter table grantworker.pauses add column was text
		default current_setting('idle_in_transaction_session_timeout') || ' ' || current_setting('application_name')`)
	_, err := admin.Pause(t.Context(), r.Store, action.PauseTarget{ItemID: 1}, action.Operator{Name: "test"})
	require.NoError(t, err)
	require.Equal(t, []string{"1min grantworker batch"}, r.rows(`select was from grantworker.pauses`))
}
