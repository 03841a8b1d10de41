package store_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

const raceCatalog = `
items:
  - {id: 1, name: Card, kind: consumable}
  - {id: 2, name: Liked, kind: badge}
  - {id: 5, name: Last one, kind: consumable, stock: 1}
  - {id: 6, name: Two each, kind: consumable, max_per_user: 2}
rewards:
  registration: {items: [{item_id: 1}]}
  like: {more_than: 2, items: [{item_id: 2}]}
rename_card: 1
`

func buy(order string, uid, item, quantity int) string {
	return fmt.Sprintf(`{"type":"purchase","order_id":%q,"uid":%d,"item_id":%d,"quantity":%d}`, order, uid, item, quantity)
}

func refundOf(order string) string { return fmt.Sprintf(`{"type":"refund","order_id":%q}`, order) }

func likeOf(message, author, liker int) string {
	return fmt.Sprintf(`{"type":"like","message_id":%d,"author_uid":%d,"liker_uid":%d}`, message, author, liker)
}

// Each case has two replicas read the same state before either writes, with no
// lock between them. Only the guards in Postgres can keep the result right.
func TestReplicasThatBothReadBeforeEitherWrites(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, one, other []string
		outcomes           []string // of both, sorted
		balances           []string
	}{
		"the same order": {
			one: []string{buy("A", 1, 1, 1)}, other: []string{buy("A", 1, 1, 1)},
			outcomes: []string{"duplicate", "granted"}, balances: []string{"1: 1"},
		},
		"the same orders in opposite order": {
			one: []string{buy("A", 1, 1, 1), buy("B", 1, 1, 1)}, other: []string{buy("B", 1, 1, 1), buy("C", 1, 1, 1), buy("A", 1, 1, 1)},
			outcomes: []string{"duplicate", "duplicate", "granted", "granted", "granted"}, balances: []string{"1: 3"},
		},
		"one order for two users": {
			one: []string{buy("A", 1, 1, 1)}, other: []string{buy("A", 2, 1, 1)},
			outcomes: []string{"granted", "parked conflict"}, balances: []string{"1: 1"},
		},
		"the last unit": {
			one: []string{buy("A", 1, 5, 1)}, other: []string{buy("B", 2, 5, 1)},
			outcomes: []string{"granted", "refused sold_out"}, balances: []string{"5: 1"},
		},
		"a cap": {
			one: []string{buy("A", 1, 6, 2)}, other: []string{buy("B", 1, 6, 2)},
			outcomes: []string{"granted", "refused limit_reached"}, balances: []string{"6: 2"},
		},
		"one badge from two messages": {
			before: []string{likeOf(1, 1, 7), likeOf(1, 1, 8), likeOf(2, 1, 7), likeOf(2, 1, 8)},
			one:    []string{likeOf(1, 1, 9)}, other: []string{likeOf(2, 1, 9)},
			outcomes: []string{"granted", "refused limit_reached"}, balances: []string{"2: 1"},
		},
		"the last like under the threshold and the first over it": {
			before: []string{likeOf(1, 1, 7)}, one: []string{likeOf(1, 1, 8)}, other: []string{likeOf(1, 1, 9)},
			outcomes: []string{"counted", "granted"}, balances: []string{"2: 1"},
		},
		"the same like": {
			before: []string{likeOf(1, 1, 7)}, one: []string{likeOf(1, 1, 8)}, other: []string{likeOf(1, 1, 8)},
			outcomes: []string{"counted", "duplicate"},
		},
		"two authors of one message": {
			one: []string{likeOf(1, 1, 8)}, other: []string{likeOf(1, 2, 9)}, outcomes: []string{"counted", "parked conflict"},
		},
		"the same garbage": {
			one: []string{`{"type":"purchase"}`}, other: []string{`{"type":"purchase"}`}, outcomes: []string{"duplicate", "parked malformed"},
		},
		"two refunds": {
			before: []string{buy("A", 1, 5, 1)}, one: []string{refundOf("A")}, other: []string{refundOf("A")},
			outcomes: []string{"duplicate", "revoked"},
		},
		"two refunds of a refused order": {
			before: []string{buy("A", 1, 5, 2)}, one: []string{refundOf("A")}, other: []string{refundOf("A")},
			outcomes: []string{"duplicate", "revoked"},
		},
		"two copies of an order that was refunded first": {
			before: []string{refundOf("A")}, one: []string{buy("A", 1, 5, 1)}, other: []string{buy("A", 1, 5, 1)},
			outcomes: []string{"duplicate", "refused refunded"},
		},
		// The outcomes depend on who is first; the backpack does not.
		"a purchase and its refund": {one: []string{buy("A", 1, 5, 1)}, other: []string{refundOf("A")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, raceCatalog)
			one, other := r.Store, r.ReplicaWithRedis()
			storetest.Settle(t, one, c.before...)

			release := r.HoldWrites()
			var got [2][]string
			var both sync.WaitGroup
			both.Go(func() { got[0] = storetest.Settle(t, one, c.one...) })
			both.Go(func() { got[1] = storetest.Settle(t, other, c.other...) })
			r.AwaitBlocked(2)
			release()
			both.Wait()

			if c.outcomes != nil {
				require.Equal(t, c.outcomes, slices.Sorted(slices.Values(slices.Concat(got[0], got[1]))))
			}
			require.ElementsMatch(t, c.balances, r.Rows(`
					select item_id || ': ' || sum(remaining) from grantworker.user_backpack group by item_id having sum(remaining) > 0`))
			require.Equal(t, r.Rows(`select coalesce(sum(remaining), 0) from grantworker.user_backpack where item_id = 5`),
				r.Rows(`select granted from grantworker.item_config where id = 5`))
			require.Empty(t, r.Audit())
		})
	}
}

// These changes add no line, so the unique index does not see them. The batch is held at
// another order's line, after its reads, while a replica changes the receipt and commits.
func TestAReceiptThatChangedSinceItWasReadIsDecidedAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, slow, fast, outcome, receipt string }{
		"two refunds of a refused order": {buy("A", 1, 5, 2), refundOf("A"), refundOf("A"), "duplicate", "1 sold_out"},
		"two users of a refunded order":  {refundOf("A"), buy("A", 1, 1, 1), buy("A", 2, 1, 1), "parked conflict", "2 refunded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, raceCatalog)
			storetest.Settle(t, r.Store, c.before)
			release := r.HoldLines(`uid = '9'`)
			got := make(chan []string, 1)
			go func() { got <- storetest.Settle(t, r.Store, c.slow, buy("B", 9, 1, 1)) }()
			r.AwaitBlocked(1)
			storetest.Settle(t, r.Replica(), c.fast)
			release()

			require.Equal(t, []string{c.outcome, "granted"}, <-got)
			require.Equal(t, []string{c.receipt}, r.Rows(`select uid || ' ' || reason from grantworker.receipts where business_id = 'A'`))
		})
	}
}

func TestALongIDHasALockOfItsOwn(t *testing.T) {
	t.Parallel()
	r, token := storetest.New(t, raceCatalog), strings.Repeat("t", 500)
	release := r.HoldLines(`uid = '9'`)
	var slow sync.WaitGroup
	slow.Go(func() { storetest.Settle(t, r.Store, buy(token+"A", 9, 1, 1)) })
	r.AwaitBlocked(1)
	require.Equal(t, []string{"", "granted"}, storetest.Settle(t, r.Store, buy(token+"A", 9, 1, 1), buy(token+"B", 1, 1, 1)), "the copy has no outcome yet")
	release()
	slow.Wait()
}

// The first buyer's order is settled elsewhere meanwhile, with other items, so
// the unit that was kept for it has to go to the second.
func TestStockKeptForAnOvertakenOrderIsNotLost(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	commitRival := r.Hold(`insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining)
		values (3, 'A', 0, '9', now(), 1, 1, 1)`)

	got := make(chan []string)
	go func() { got <- storetest.Settle(t, r.Store, buy("A", 1, 5, 1), buy("B", 2, 5, 1)) }()
	r.AwaitBlocked(1)
	commitRival()

	require.Equal(t, []string{"parked conflict", "granted"}, <-got)
	require.Equal(t, []string{"A granted", "B granted"}, r.Rows(`select business_id || ' ' || outcome from grantworker.receipts order by 1`))
}

func TestARefundDoesNotTakeBackWhatIsSpentMeanwhile(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 6, 2))
	// The refund reads two unspent units, and then waits to write the line that takes them.
	release := r.HoldLines(`purpose = 'refund'`)
	got := make(chan []string)
	go func() { got <- storetest.Settle(t, r.Store, refundOf("A")) }()
	r.AwaitBlocked(1)
	storetest.Spend(t, r.Replica(), "1", 6, 1)
	release()

	require.Equal(t, []string{"revoked"}, <-got)
	require.Equal(t, []string{"0 1"}, r.Rows(remainingAndRevoked))
	require.Equal(t, []string{"refused limit_reached", "granted"}, storetest.Settle(t, r.Store, buy("B", 1, 6, 2), buy("C", 1, 6, 1)))
	require.Empty(t, r.Audit())
}

func TestARuleChangeWaitsForTheBatchInFlightAndBindsTheNext(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	replica := r.Replica()
	release := r.HoldWrites()
	var both sync.WaitGroup
	both.Go(func() { storetest.Settle(t, replica, buy("A", 1, 1, 1)) })
	r.AwaitBlocked(1)
	var rowsAtPause []string
	both.Go(func() {
		if _, err := admin.Pause(t.Context(), r.Store, action.Operator{Name: "test"}, action.PauseTarget{ItemID: 1}); err == nil {
			rowsAtPause = r.Rows(`select idempotent from grantworker.user_backpack`)
		}
	})
	r.AwaitBlocked(2)
	release()
	both.Wait()

	require.Equal(t, []string{"1_3_A"}, rowsAtPause)
	require.Equal(t, []string{"parked paused"}, storetest.Settle(t, replica, buy("B", 1, 1, 1)))
}

func TestSoldOutDoesNotOutliveARefundOnAnotherReplica(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	require.Equal(t, []string{"granted", "refused sold_out"}, storetest.Settle(t, r.Store, buy("A", 1, 5, 1), buy("B", 2, 5, 1)))
	storetest.Settle(t, r.Replica(), refundOf("A"))
	require.Equal(t, []string{"duplicate", "granted"}, storetest.Settle(t, r.Store, buy("B", 2, 5, 1), buy("C", 3, 5, 1)))
}
