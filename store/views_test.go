package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestTheViewSpellsKeysAsGoDoes(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, `
items: [{id: 1, name: Card, kind: consumable}, {id: 2147483647, name: Last, kind: consumable}]
rewards:
  registration: {items: [{item_id: 1}]}
  like: {more_than: 1, items: [{item_id: 1}]}
sources: [{name: quest, number: 100, allowed_items: [1]}]`)
	verdicts, err := r.Settle(t.Context(), storetest.Events(
		`{"type":"registration","uid":"007"}`,
		`{"type":"like","message_id":"1_2_3","author_uid":7,"like_count":2}`,
		`{"type":"purchase","order_id":"订单 \"A\\_1'","uid":7,"items":[{"item_id":1},{"item_id":2147483647}]}`,
		`{"type":"campaign","campaign":"new_year","uid":"a:b","item_id":1}`,
		`{"type":"quest","id":"7:2027-01-02","uid":7,"item_id":1}`))
	require.NoError(t, err)
	var keys []string
	for _, v := range verdicts {
		for _, line := range v.Items {
			keys = append(keys, v.Boundary.Key(line.ItemID))
		}
	}
	require.Len(t, keys, 6)

	// A spend is in the ledger too, and must show in neither view.
	storetest.Spend(t, r.Store, "7", 1, 2)
	require.ElementsMatch(t, keys, r.Rows(`select idempotent from grantworker.user_backpack`))
	require.Len(t, r.Rows(`select business_id from grantworker.receipts`), len(verdicts))
}
