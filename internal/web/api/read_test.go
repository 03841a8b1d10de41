package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/internal/web/api"
)

func TestBackpacksAreCachedUntilTheyChange(t *testing.T) {
	r := newRig(t, 2, fleettest.Settings{"GRANT_CACHE_TTL": "10m"})
	r.want(backpack("ada"), 200, `{"uid":"ada","items":[]}`)
	_, err := r.DB.Exec(t.Context(), `insert into grantworker.users values ('ada', 'unseen', 'unseen')`)
	require.NoError(t, err)
	r.want(call{line: backpack("ada").line, replica: 1}, 200, `{"name":null}`) // even an empty one is cached

	// Each change goes to the first replica, and is read at once from the second.
	for i := range int64(10) {
		r.buy(fmt.Sprint(i), "ada", 10, 3)
		require.Equal(t, 2*i+3, r.balances("ada", 1)[10])
		r.want(use("ada", 10, 1, fmt.Sprint(i)), 200, "")
		require.Equal(t, 2*i+2, r.balances("ada", 1)[10])
	}
	r.Publish(client.Live, "refund", refund("9"))
	r.AwaitAcked()
	r.want(backpack("ada"), 200,
		`{"items":[{"item_id":10,"name":"Gem","kind":"consumable","description":"Spent in the shop.","image":"/img/gem.png","remaining":17}]}`)

	// This store has no cache to invalidate, like a command without GRANT_REDIS_URL.
	r.AwaitRows(`select id from grantworker.outbox`)
	r.want(backpack("ada"), 200, "")
	storetest.Apply(t, r.Store, strings.Replace(string(catalogfile.Example()), "name: Gem", "name: Ruby", 1))
	fleettest.Await(t, func(t *assert.CollectT) { require.Contains(t, r.try(backpack("ada")).body, "Ruby") })
}

func TestHistoryPagesMissAndRepeatNothing(t *testing.T) {
	r := newRig(t, 1)
	var orders []string
	for i := range 30 {
		orders = append(orders, purchase(fmt.Sprint(100+i), "ada", 10, 2))
	}
	r.settle(orders...) // all at one time
	r.want(use("ada", 10, 25, "k"), 200, "")
	r.want(event(refund("112")), 200, "")
	_, err := r.DB.Exec(t.Context(), `update grantworker.ledger set (settled_at, past_at) = (select max(created_at), max(created_at) from grantworker.user_backpack) where purpose = 'use'`)
	require.NoError(t, err)
	r.buy("last", "ada", 1, 1)

	whole := r.history("", 500, nil)
	require.Len(t, whole, 1+13+30)
	require.Equal(t, "last", whole[0].BusinessID)
	require.Equal(t, api.HistoryEntry{At: whole[1].At, Kind: "spend", ItemID: 10, Name: "Gem", Quantity: 1, Source: "purchase", BusinessID: "112", Purpose: "use"}, whole[1])
	require.Contains(t, whole, api.HistoryEntry{At: whole[1].At, Kind: "grant", ItemID: 10, Name: "Gem", Quantity: 2, Source: "purchase", BusinessID: "112", Remaining: new(int64(0)), Revoked: 2})
	for _, limit := range []int{1, 7, 44} {
		require.Equal(t, whole, r.history("", limit, func() {}))
	}
}

func TestItemsShowTheStockLeft(t *testing.T) {
	r := newRig(t, 1)
	r.buy("A", "ada", 11, 2)
	r.want(call{line: "GET /v1/items/11"}, 200, `{"name":"Festival lantern","stock":10000,"stock_left":9998,"max_per_user":2}`)
	r.want(call{line: "GET /v1/items/10"}, 200, `{"stock":null,"stock_left":null}`)
	r.want(call{line: "GET /v1/items/12"}, 404, `{"code":"unknown_item"}`)
	require.Contains(t, r.want(call{line: "GET /v1/items"}, 200, `{"version":1}`).body, `"stock_left":9998`)
}
