package store_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/report"
)

const hoardCatalog = `
items:
  - {id: 1, name: Coin, kind: consumable}
  - {id: 2, name: Hoard, kind: bundle, contains: [{item_id: 1, quantity: 1000000}]}
`

// giveRows gives user 1 so many rows of coins, which would take long to order one by one.
func giveRows(r *storetest.Rig, rows, units string) {
	r.Exec(`insert into grantworker.ledger (source, business_id, line, uid, item_id, quantity, remaining, settled_at)
		select 3, n, 0, '1', 1, ` + units + `, ` + units + `, now() from generate_series(1, ` + rows + `) n;
		select grantworker.recount_figures()`)
}

func useCoins(t *testing.T, r *storetest.Rig, key string, units int64) decide.Answer {
	a, err := r.Answer(t.Context(), decide.Request{Caller: "shop", Key: key, UID: "1", Use: grants.Line{ItemID: 1, Quantity: units}})
	require.NoError(t, err)
	return a
}

func TestAnOrderCannotOverflowABalance(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, hoardCatalog)
	require.Equal(t, []string{"granted", "parked malformed"}, storetest.Settle(t, r.Store, buy("A", 2, 2, 1_000_000),
		`{"type":"purchase","order_id":"B","uid":2,"items":[{"item_id":2,"quantity":1000000},{"item_id":1}]}`))
	require.Contains(t, r.Rows(parkedDetails)[0], "more than 1,000,000,000,000 of item 1")

	// Schema 7 had no such limit.
	giveRows(r, "3", "4000000000000000000")
	backpack, err := report.ReadBackpack(t.Context(), r.Store, "1")
	require.NoError(t, err)
	require.EqualValues(t, int64(math.MaxInt64), backpack.Items[0].Remaining)
	require.Empty(t, useCoins(t, r, "k", 5).Denial)
}

func TestASpendAcrossTooManyRowsIsDenied(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, hoardCatalog)
	giveRows(r, "20010", "1")
	denied := useCoins(t, r, "all", decide.MaxDraws+1)
	require.Equal(t, decide.TooScattered, denied.Denial)
	require.EqualValues(t, 20_010, denied.Remaining)
	require.EqualValues(t, 10, useCoins(t, r, "most", decide.MaxDraws).Remaining)
	require.Empty(t, r.Audit())
}
