package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

func TestManyLockedRowsHoldUpNoOrderWithoutALimit(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	storetest.Settle(t, r.Store, storetest.Many(200, `{"type":"purchase","order_id":"earlier %d","uid":%[1]d,"item_id":6}`)...)
	r.Hold(`select from grantworker.holdings for update`)
	// One of the fleet's own batches is slow meanwhile, though it holds nothing that matters.
	r.Hold(`set local application_name = 'grantworker batch'; select txid_current()`)
	outcomes := storetest.Settle(t, storetest.Connect(t, r.URL, store.Options{Timeout: 2 * time.Second}), orders(200, func(i int) int { return []int{1, 6}[i%2] })...)
	require.Equal(t, map[string]int{"granted": 100, "parked failed": 100}, tally(outcomes))
}

func TestSomeonesLockHoldsUpOnlyTheEventsThatNeedIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lock    string
		item    int
		blocked func(i int) bool
	}{
		"an item's stock": {`select from grantworker.item_config where id = 5 for update`, 5, func(i int) bool { return i%2 == 1 }},
		"one user's cap":  {`select from grantworker.holdings where uid = '7' for update`, 6, func(i int) bool { return i == 7 }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, splitCatalog)
			storetest.Settle(t, r.Store, buy("earlier", 7, 6, 1))
			s, release := onDefaults(t, r), r.Hold(c.lock)
			for i, outcome := range storetest.Settle(t, s, orders(200, func(i int) int { return []int{1, c.item}[i%2] })...) {
				require.Equal(t, map[bool]string{true: "parked failed", false: "granted"}[c.blocked(i)], outcome, "order %d", i)
			}
			require.Contains(t, r.Rows(`select detail from grantworker.parked_events`)[0], "another transaction holds a lock")
			release()
			releaseAll(t, r, s)
			require.Equal(t, []string{"201"}, r.Rows(`select count(*) from grantworker.user_backpack`))
			require.Empty(t, r.Audit())
		})
	}
}

// However short each search is, it gets further, and the innocent are not made to wait longer for the next.
func TestEventsAmongManyBlockedOnesSettleWhileTheLockIsHeld(t *testing.T) {
	t.Parallel()
	const blocked, all = 6, 48
	r := storetest.New(t, splitCatalog)
	purchases, refunds := make([]string, all), make([]string, all)
	for i := range all {
		purchases[i], refunds[i] = buy(fmt.Sprint(i), max(i, blocked-1), 1, 1), refundOf(fmt.Sprint(i))
	}
	storetest.Settle(t, r.Store, purchases...)
	r.HoldLines(fmt.Sprintf(`uid = '%d'`, blocked-1)) // No row shows this lock, so it takes halving.
	s := storetest.Connect(t, r.URL, store.Options{Timeout: 2 * time.Second})
	s.SearchBriefly()
	storetest.Settle(t, s, refunds...)
	for range blocked + 2 {
		r.Exec(`update grantworker.parked_events set due_at = due_at - interval '1 s'`)
		_, _, err := s.Release(t.Context(), all)
		require.NoError(t, err)
	}
	require.Equal(t, []string{"0", "1", "2", "3", "4", "5"}, r.Rows(`select business_id from grantworker.parked_events order by 1`))
}

func TestLockedUsersAreSetApartWithoutASearch(t *testing.T) {
	t.Parallel()
	const users = 40
	r := storetest.New(t, splitCatalog+"  - {id: 7, name: Pass, kind: pass, lasts: 30d}")
	// A refund changes its user's cap, pass or row, and only the receipt of an order that is spent.
	items := []int{6, 7, 1, 1}
	storetest.Settle(t, r.Store, orders(users, func(i int) int { return items[i%4] })...)
	storetest.Settle(t, r.Store, buy("other", 2, 1, 1), buy("another", 6, 1, 1))
	for _, uid := range []string{"2", "3", "6", "7"} {
		storetest.Spend(t, r.Store, uid, 1, 1)
	}
	r.Hold(`select from grantworker.holdings where uid in ('0', '4') for update;
		select from grantworker.passes where uid in ('1', '5') for update;
		select from grantworker.ledger where business_id in ('other', 'another', '3', '7') for update`)
	s := onDefaults(t, r)
	s.SearchBriefly()
	refunds := make([]string, users)
	for i := range refunds {
		refunds[i] = refundOf(fmt.Sprint(i))
	}
	for i, outcome := range storetest.Settle(t, s, refunds...) {
		require.Equal(t, map[bool]string{true: "parked failed", false: "revoked"}[i < 8], outcome, "refund %d", i)
	}
}

func TestEventsOfLockedUsersBackOffThoughNoSearchReachesThem(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	storetest.Settle(t, r.Store, storetest.Many(20, `{"type":"purchase","order_id":"earlier %d","uid":%[1]d,"item_id":6}`)...)
	r.Hold(`select from grantworker.holdings for update`)
	s := onDefaults(t, r)
	s.SearchBriefly()
	storetest.Settle(t, s, storetest.Many(20, `{"type":"purchase","order_id":"later %d","uid":%[1]d,"item_id":6}`)...)
	r.Exec(`update grantworker.parked_events set due_at = now()`)
	_, _, err := s.Release(t.Context(), 20)
	require.NoError(t, err)
	require.Equal(t, []string{"20"}, r.Rows(`select count(*) from grantworker.parked_events where failures = 2`))
}
