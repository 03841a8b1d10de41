package api_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestSpending(t *testing.T) {
	r := newRig(t, 1)
	r.buy("Z-old", "ada", 10, 3)
	r.buy("A-new", "ada", 10, 5)
	r.buy("badge", "ada", 2, 1)

	first := r.want(use("ada", 10, 4, "k1"), 200, `{"uid":"ada","item_id":10,"quantity":4,"remaining":4}`)
	require.Equal(t, []string{"10_3_Z-old 3 use shop:k1", "10_3_A-new 1 use shop:k1"},
		r.Rows(`select concat_ws(' ', idempotent, quantity, purpose, business_id) from `+spends+` order by line`))
	require.Empty(t, first.header.Get("Idempotent-Replayed"))
	r.want(use("ada", 10, 1, "later"), 200, `{"quantity":1,"remaining":3}`)

	again := r.want(use("ada", 10, 4, "k1"), 200, "")
	require.Equal(t, first.body, again.body)
	require.Equal(t, "true", again.header.Get("Idempotent-Replayed"))

	// A denial is a first answer too, even once the user has enough.
	short := r.want(use("ada", 10, 9, "k2"), 409, `{"code":"not_enough","remaining":3}`)
	r.buy("more", "ada", 10, 20)
	require.Equal(t, short.body, r.want(use("ada", 10, 9, "k2"), 409, "").body)

	for _, other := range []call{use("ada", 10, 5, "k1"), use("bob", 10, 4, "k1"), use("ada", 1, 4, "k1"), rename("ada", "Ada", "k1")} {
		r.want(other, 422, `{"code":"key_reused"}`)
	}
	otherCaller := use("ada", 10, 2, "k1")
	otherCaller.token = "game-secret"
	r.want(otherCaller, 200, `{"remaining":21}`)

	r.want(use("ada", 2, 1, "k3"), 409, `{"code":"not_spendable"}`)
	r.want(use("ada", 100, 1, "k4"), 409, `{"code":"not_spendable"}`)
	r.want(use("ada", 999, 1, "k5"), 404, `{"code":"unknown_item"}`)
	r.want(use("nobody", 10, 1, "k6"), 409, `{"code":"not_enough","remaining":0}`)

	storetest.Apply(t, r.Store, strings.NewReplacer("name: Gem\n", "name: Gem\n    retired: true\n", "500}", "500, optional: true}").Replace(string(catalogfile.Example())))
	r.want(use("ada", 10, 21, "k7"), 200, `{"remaining":0}`)
	require.Equal(t, map[int64]int64{2: 1}, r.balances("ada", 0))
	r.requireBooksBalance()
}

// There are forty times as many blocked callers as connections, and no transaction
// times out, so a caller that kept a connection while it waited would stop everyone.
func TestBlockedSpendsHoldUpNobodyElse(t *testing.T) {
	const callers = 200
	r := newRig(t, 1, fleettest.Settings{"GRANT_DATABASE_TIMEOUT": "10m"})
	r.buy("locked", "ada", 10, callers)
	var (
		blocked sync.WaitGroup
		taken   atomic.Int64
		answers []answer
	)
	defer blocked.Wait()
	blocker, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	defer blocker.Rollback(t.Context())
	_, err = blocker.Exec(t.Context(), `select from grantworker.ledger where uid = 'ada' for update`)
	require.NoError(t, err)

	blocked.Go(func() {
		answers = r.together(callers, func(i int) call {
			c := use("ada", 10, 1, numbered("ada", i))
			c.taken = &taken
			return c
		})
	})
	fleettest.Await(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, taken.Load(), int64(callers)) })

	for _, lane := range client.Lanes() {
		other := "buyer-" + string(lane)
		r.Publish(lane, "purchase", purchase(other, other, 10, 5), purchase(string(lane), "ada", 10, 1))
		r.AwaitAcked()
		for i := range 5 {
			r.try(use(other, 10, 1, numbered(other, i))).require(t, 200, numbered(`{"remaining":`, 4-i)+"}")
		}
	}
	require.Equal(t, map[int64]int64{10: callers + 2}, r.balances("ada", 0), "she is granted to, and has spent nothing yet")

	require.NoError(t, blocker.Rollback(t.Context()))
	blocked.Wait()
	require.Equal(t, map[string]int{"": callers}, codes(answers))
	require.Equal(t, map[int64]int64{10: 2}, r.balances("ada", 0))
	r.requireBooksBalance()
}

func TestTwoIdempotencyKeysSpendNothing(t *testing.T) {
	r := newRig(t, 1)
	r.buy("A", "ada", 10, 5)
	c := use("ada", 10, 1, "first")
	c.secondKey = "second"
	require.Contains(t, r.want(c, 422, `{"code":"invalid"}`).field("detail"), "Idempotency-Key")
	c.secondKey = c.key
	r.want(c, 200, `{"remaining":4}`)
}

func TestRenaming(t *testing.T) {
	r := newRig(t, 1)
	r.want(rename("ada", "Ada", "no card"), 409, `{"code":"no_rename_card"}`)
	r.want(backpack("ada"), 200, `{"name":null}`)
	r.buy("A", "ada", 1, 10)
	r.buy("B", "bob", 1, 1)

	for i, spellings := range [][]string{
		{"Zoé", "ZOE\u0301", " zoé "}, {"Straße", "STRASSE", "ｓｔｒａｓｓｅ"}, {"ΟΔΥΣΣΕΥΣ", "οδυσσευς"}, {"한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"},
		{strings.Repeat("龍", 32)},
	} {
		r.want(rename("ada", spellings[0], string(rune('a'+i))), 200, `{"name":"`+spellings[0]+`"}`)
		r.want(backpack("ada"), 200, `{"name":"`+spellings[0]+`"}`)
		for j, taken := range spellings {
			r.want(rename("bob", taken, string(rune('a'+i))+string(rune('a'+j))), 409, `{"code":"name_taken"}`)
		}
	}
	for _, bad := range []string{strings.Repeat("龍", 33), "", "  ", "a\nb", "\u200b"} {
		r.want(rename("bob", bad, "bad"), 422, `{"code":"invalid"}`)
	}
	require.Equal(t, map[int64]int64{1: 1}, r.balances("bob", 0))

	r.want(rename("bob", "Zoé", "freed"), 200, `{"remaining":0}`)
	r.want(rename("ada", "ada", "lower"), 200, `{"remaining":4}`)
	r.want(rename("ada", "ada", "same"), 409, `{"code":"same_name"}`)
	r.want(rename("ada", "Ada", "upper"), 200, `{"remaining":3}`)
	r.want(rename("ada", "ada", "lower"), 200, `{"remaining":4}`)
	r.want(backpack("ada"), 200, `{"name":"Ada"}`)
	r.requireBooksBalance()

	storetest.Apply(t, r.Store, strings.Replace(string(catalogfile.Example()), "rename_card: 1", "", 1))
	r.want(rename("ada", "Lovelace", "off"), 409, `{"code":"renames_off"}`)
}

func TestWearing(t *testing.T) {
	r := newRig(t, 1)
	r.want(wear("ada", 2), 409, `{"code":"not_held"}`)
	r.buy("A", "ada", 2, 1)
	r.buy("B", "ada", 3, 1)
	r.want(wear("ada", 10), 409, `{"code":"not_a_badge"}`)
	r.want(wear("ada", 999), 404, `{"code":"unknown_item"}`)
	r.want(backpack("ada"), 200, `{"badge":null}`)

	r.want(wear("ada", 2), 200, `{"badge":2}`)
	r.want(backpack("ada"), 200, `{"badge":2}`)
	r.want(call{line: "DELETE /v1/users/ada/badge"}, 204, "")
	r.want(backpack("ada"), 200, `{"badge":null}`)

	r.want(wear("ada", 2), 200, "")
	r.want(wear("ada", 3), 200, "")
	r.want(event(refund("A")), 200, `{"outcome":"revoked"}`)
	r.want(backpack("ada"), 200, `{"badge":3}`)
	r.want(event(refund("B")), 200, `{"outcome":"revoked"}`)
	r.want(backpack("ada"), 200, `{"badge":null,"items":[]}`)
	r.want(wear("ada", 3), 409, `{"code":"not_held"}`)
}
