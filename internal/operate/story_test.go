package operate_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

const economy = `
items:
  - {id: 10, name: Gem, kind: consumable}
  - {id: 20, name: VIP, kind: pass, lasts: 30d}
  - {id: 22, name: Boost, kind: consumable, lasts: 1d}
  - {id: 30, name: Sword, kind: consumable, max_per_user: 1, price: [{item_id: 10, quantity: 300}]}
  - {id: 101, name: Pack, kind: bundle, contains: [{item_id: 10, quantity: 500}, {item_id: 30, optional: true}]}`

func TestStoriesTellWhatHappenedInOrder(t *testing.T) {
	t.Parallel()
	r, by := storetest.New(t, economy), action.Operator{Name: "bo", Note: "why"}
	start := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	r.SetTime(start)
	settle := func(events ...string) {
		for _, e := range events {
			storetest.Settle(t, r.Store, e)
		}
	}
	ask := func(request decide.Request) {
		request.Caller = "game"
		answer, err := r.Answer(t.Context(), request)
		require.NoError(t, err)
		require.Empty(t, answer.Denial)
	}
	// The clock runs on, so times of day are left out with the other details.
	details := regexp.MustCompile(`"| \((item|applied by) [^)]*\)| 00:\S+ UTC|, and this user has had \d(, so there is no room for \d more)?`)
	tells := func(q operate.Question, want string) {
		t.Helper()
		e, err := operate.Explain(t.Context(), r.Store, q)
		require.NoError(t, err)
		assert.Zero(t, e.More)
		got := []string{e.Summary}
		for _, entry := range e.Entries {
			got = append(got, entry.Text)
			for _, row := range entry.Rows {
				got = append(got, "- "+row)
			}
		}
		story := strings.ReplaceAll(details.ReplaceAllString(strings.Join(got, "\n"), ""), "under catalog version ", "v")
		assert.Equal(t, strings.ReplaceAll(strings.TrimSpace(want), "\t", ""), story)
	}
	order := func(id string) operate.Question { return operate.Question{Source: grants.TypePurchase, ID: id} }

	settle(`{"type":"purchase","order_id":"A","uid":1,"item_id":101,"quantity":2}`, `{"type":"purchase","order_id":"B","uid":1,"item_id":10,"quantity":600}`)
	ask(decide.Request{Key: "1", UID: "1", Use: grants.Line{ItemID: 10, Quantity: 900}, Reason: "gacha"})
	storetest.Apply(t, r.Store, strings.Replace(economy, "500", "9", 1))
	settle(`{"type":"refund","order_id":"A","refund_id":"R1","item_id":101}`, `{"type":"refund","order_id":"A"}`,
		`{"type":"refund_reversal","order_id":"A"}`)
	_, err := admin.Adjust(t.Context(), r.Store, admin.Adjustment{ID: "T", UID: "1", ItemID: 10, Quantity: 50, Takes: true, By: by})
	require.NoError(t, err)
	tells(order("A"), `
		Order A was granted to user 1 and then partly revoked.
		Granted 1,000 × Gem and 1 × Sword to user 1 for order A, v1. Left out: Sword is limited to 1 for each user, ever.
		- 10_3_A: 0 of 1,000 left, 500 spent, 500 taken back
		- 30_3_A: 1 of 1 left
		Spent 900 × Gem from row 10_3_A, through game: gacha.
		Refund R1 covered 1 × Pack of order A. Taken back: 100 × Gem and 400 × Gem from row 10_3_B.
		The refund covered all of order A. Taken back: 200 × Gem from row 10_3_B and 1 × Sword. Shortfall, already spent: 300 × Gem.
		Reversed the refund of order A. Returned: 200 × Gem to row 10_3_B and 1 × Sword.`)
	tells(order("B"), `
		Order B was granted to user 1.
		Granted 600 × Gem to user 1 for order B, v1.
		- 10_3_B: 150 of 600 left, 400 spent, 50 taken back
		A refund of order A took 400 × Gem from row 10_3_B, in place of units that had been spent.
		A refund of order A took 200 × Gem from row 10_3_B, in place of units that had been spent.
		Returned 200 × Gem to row 10_3_B, which a refund of order A had taken.
		Took 50 × Gem from row 10_3_B, for adjustment T:1.`)

	settle(`{"type":"refund","order_id":"E","uid":2}`, `{"type":"purchase","order_id":"E","uid":2,"item_id":10,"quantity":400}`)
	tells(order("E"), `
		Order E was refused to user 2: its refund came first (refunded).
		The refund covered all of order E. That was before it had been settled.
		Since its refund had come first, order E was refused, and user 2 did not get 400 × Gem (refunded).`)
	settle(`{"type":"refund_reversal","order_id":"E"}`)
	ask(decide.Request{Key: "2", UID: "2", Buy: &decide.Buy{ItemID: 30, Quantity: 1}})
	settle(`{"type":"purchase","order_id":"S","uid":2,"item_id":30}`)
	tells(order("S"), `
		Order S was refused to user 2: Sword is limited to 1 for each user, ever (limit_reached).
		Refused order S to user 2, v2: Sword is limited to 1 for each user, ever (limit_reached).`)
	_, err = admin.Revoke(t.Context(), r.Store, admin.Revocation{Source: grants.TypeExchange, OrderID: "game:2", By: by})
	require.NoError(t, err)
	_, err = admin.Reinstate(t.Context(), r.Store, admin.Reinstatement{OrderIDs: []string{"S"}, By: by})
	require.NoError(t, err)
	settle(`{"type":"campaign","campaign":"c","uid":2,"item_id":10}`, `{"type":"purchase","order_id":"c:2","uid":9,"item_id":10}`)
	tells(operate.Question{UID: "2"}, `
		User 2 has 4 backpack rows and 0 parked events.
		The refund covered all of order E. That was before it had been settled.
		Reversed the refund of order E.
		Granted 400 × Gem to user 2 for order E after all, v2.
		- 10_3_E: 400 of 400 left
		User 2 bought 1 × Sword for 300 × Gem in exchange game:2, v2.
		- 30_5_game:2: 0 of 1 left, 1 taken back
		Spent 300 × Gem from row 10_3_E on exchange game:2.
		Refused order S to user 2.
		Operator bo asked to revoke exchange game:2: why.
		Revoked exchange game:2. Taken back: 1 × Sword. Price returned: 300 × Gem to row 10_3_E.
		Operator bo asked to reinstate purchase S, which was refused v2 (Sword is limited to 1 for each user, ever): why.
		Reinstated order S.
		Granted 1 × Sword to user 2 for order S after all, v2.
		- 30_3_S: 1 of 1 left
		Granted 1 × Gem to user 2 for campaign c:2, v2.
		- 10_4_c:2: 1 of 1 left`)

	settle(`{"type":"purchase","order_id":"X","uid":3,"item_id":22,"quantity":3}`, `{"type":"purchase","order_id":"Y","uid":3,"item_id":22}`,
		`{"type":"purchase","order_id":"V","uid":3,"item_id":20,"quantity":2}`)
	storetest.Spend(t, r.Store, "3", 22, 1)
	r.SetTime(start.Add(40 * 24 * time.Hour))
	settle(`{"type":"refund","order_id":"V"}`, `{"type":"refund_reversal","order_id":"V"}`, `{"type":"refund","order_id":"X","refund_id":"R1","item_id":22}`)
	tells(operate.Question{UID: "3"}, `
		User 3 has 3 backpack rows and 0 parked events.
		Granted 3 × Boost to user 3 for order X, v2.
		- 22_3_X: 0 of 3 left, 1 spent, 2 ended
		Granted 1 × Boost to user 3 for order Y, v2.
		- 22_3_Y: 0 of 1 left, 1 ended
		Granted 2 × VIP to user 3 for order V, v2.
		- 20_3_V: 2 of 2 left, until 2100-03-02
		Spent 1 × Boost from row 22_3_X, through game.
		2 × Boost of row 22_3_X ended unused.
		1 × Boost of row 22_3_Y ended unused.
		The refund covered all of order V. Taken back: 2 × VIP, or 20d of the pass.
		Reversed the refund of order V. Returned: 2 × VIP, or 20d of the pass.
		Refund R1 covered 1 × Boost of order X. Taken back: nothing.`)
}
