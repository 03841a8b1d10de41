package api_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// Without Redis each replica locks only within itself, so Postgres alone keeps them apart.
func TestRaces(t *testing.T) {
	for name, settings := range map[string]fleettest.Settings{"with Redis": {}, "without Redis": {"GRANT_REDIS_URL": ""}} {
		t.Run(name, func(t *testing.T) {
			fleet := newRig(t, 3, settings)
			for _, race := range []struct {
				name string
				run  func(*rig)
			}{
				{"fifty renames with one card", fiftyRenames}, {"two users for one name", oneName},
				{"more spends than units", overspending}, {"one key many times", oneKey}, {"one key for many users", oneKeyManyUsers},
				{"spends and refunds", spendsAndRefunds}, {"wearing and revoking", wearingAndRevoking}, {"one order for two users", oneOrder},
			} {
				t.Run(race.name, func(t *testing.T) {
					r := &rig{fleet.Fleet, t, fleet.replicas}
					race.run(r)
					r.requireBooksBalance()
				})
			}
		})
	}
}

func numbered(prefix string, i int) string { return fmt.Sprint(prefix, i) }

func fiftyRenames(r *rig) {
	r.buy("card", "fifty", 1, 1)
	answers := r.together(50, func(i int) call { return rename("fifty", numbered("name", i), numbered("fifty", i)) })
	require.Equal(r.t, map[string]int{"": 1, "no_rename_card": 49}, codes(answers))
	for _, a := range answers {
		if a.status == 200 {
			require.Equal(r.t, []string{a.field("name")}, r.Rows(`select name from grantworker.users where uid = 'fifty'`))
		}
	}
	require.Equal(r.t, []string{"1"}, r.Rows(`select quantity from `+spends+` where uid = 'fifty'`))
}

func oneName(r *rig) {
	const pairs = 12
	for i := range 2 * pairs {
		r.settle(purchase(numbered("rival", i), numbered("rival", i), 1, 1))
	}
	answers := r.together(2*pairs, func(i int) call {
		return rename(numbered("rival", i), numbered([]string{"Émile", "e\u0301MILE"}[i%2], i/2), numbered("rival", i))
	})
	require.Equal(r.t, map[string]int{"": pairs, "name_taken": pairs}, codes(answers))
	for i, a := range answers {
		require.Equal(r.t, a.status != 200, r.balances(numbered("rival", i), i)[1] == 1, "exactly the losers keep their cards")
	}
}

func overspending(r *rig) {
	for i := range 5 {
		r.settle(purchase(numbered("over", i), "over", 10, 5))
	}
	answers := r.together(30, func(i int) call { return use("over", 10, 2, numbered("over", i)) })
	require.Equal(r.t, map[string]int{"": 12, "not_enough": 18}, codes(answers))
	seen := map[string]bool{}
	for _, a := range answers {
		seen[a.field("remaining")] = true
	}
	require.Len(r.t, seen, 12, "each spend saw the one before it")
	require.Equal(r.t, map[int64]int64{10: 1}, r.balances("over", 0))
}

func oneKey(r *rig) {
	r.buy("repeat", "repeat", 10, 100)
	for _, a := range r.together(20, func(int) call { return use("repeat", 10, 7, "repeat") }) {
		a.require(r.t, 200, `{"remaining":93}`)
	}
	require.Equal(r.t, map[int64]int64{10: 93}, r.balances("repeat", 0))
}

func oneKeyManyUsers(r *rig) {
	for i := range 12 {
		r.settle(purchase(numbered("sharer", i), numbered("sharer", i), 10, 1))
	}
	answers := r.together(12, func(i int) call { return use(numbered("sharer", i), 10, 1, "shared") })
	require.Equal(r.t, map[string]int{"": 1, "key_reused": 11}, codes(answers))
	require.Len(r.t, r.Rows(`select uid from `+spends+` where business_id = 'shop:shared'`), 1)
}

func spendsAndRefunds(r *rig) {
	const orders = 15
	for i := range orders { // the oldest has the highest key, against the order of locking
		r.settle(purchase(numbered("both", 99-i), "both", 10, 4))
	}
	answers := r.together(2*orders, func(i int) call {
		if i%2 == 0 {
			return event(refund(numbered("both", 99-i/2)))
		}
		return use("both", 10, 6, numbered("both", i))
	})
	spent := 0
	for i, a := range answers {
		switch {
		case i%2 == 0:
			a.require(r.t, 200, `{"outcome":"revoked"}`)
		case a.status == 200:
			spent += 6
		default:
			a.require(r.t, 409, `{"code":"not_enough"}`)
		}
	}
	require.Equal(r.t, []string{fmt.Sprint("0 ", 4*orders-spent)},
		r.Rows(`select sum(remaining) || ' ' || sum(revoked_quantity) from grantworker.user_backpack where uid = 'both'`))
}

// The test holds a revocation open between taking the badge off and committing,
// by locking the stock row that it updates last.
func wearingAndRevoking(r *rig) {
	r.buy("vain", "vain", 4, 1)
	stock, err := r.DB.Begin(r.t.Context())
	require.NoError(r.t, err)
	defer stock.Rollback(r.t.Context())
	_, err = stock.Exec(r.t.Context(), `select from grantworker.item_config where id = 4 for update`)
	require.NoError(r.t, err)
	const waiting = `select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and query like `

	r.Publish("live", "refund", refund("vain"))
	r.AwaitRows(waiting+`'%set granted%'`, "true")
	worn := make(chan answer, 1)
	go func() { worn <- r.patiently(wear("vain", 4)) }()
	require.Eventually(r.t, func() bool { return len(worn) > 0 || r.Rows(waiting + `'%worn_badges%'`)[0] == "true" }, fleettest.Patience, 10*time.Millisecond)
	require.NoError(r.t, stock.Rollback(r.t.Context()))
	(<-worn).require(r.t, 409, `{"code":"not_held"}`)
	require.Empty(r.t, r.Rows(`select uid from grantworker.worn_badges`))
}

func oneOrder(r *rig) {
	answers := r.together(12, func(i int) call { return event(purchase("contested", numbered("buyer", i%2), 10, 1)) })
	winner := r.Rows(`select uid from grantworker.user_backpack where idempotent = '10_3_contested'`)[0]
	for i, a := range answers {
		if numbered("buyer", i%2) == winner {
			a.require(r.t, 200, `{"outcome":"granted","uid":"`+winner+`"}`)
		} else {
			a.require(r.t, 409, `{"code":"conflict"}`)
		}
	}
}
