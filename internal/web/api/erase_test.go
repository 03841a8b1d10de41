package api_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

func TestErasingAUser(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, fleettest.Settings{"GRANT_API_TOKENS": `[{"name":"legal","token":"legal-secret","scopes":["privacy"]},` + tokens[1:]})
	const order = `{"type":"purchase","order_id":"ada-1","uid":"ada","item_id":10,"quantity":5}`
	r.want(event(order), 200, `{"outcome":"granted"}`)
	r.want(backpack("ada"), 200, `{}`)
	r.want(call{line: "DELETE /v1/users/ada"}, 403, `{"code":"forbidden"}`)
	for range 2 {
		r.want(call{line: "DELETE /v1/users/ada", token: "legal-secret", replica: 1}, 204, ``)
	}
	r.want(backpack("ada"), 200, `{"items":[]}`)
	r.want(event(order), 200, `{"outcome":"granted"}`)
	r.want(event(purchase("ada-2", "ada", 10, 1)), 200, `{"outcome":"refused","reason":"erased"}`)
	r.want(event(`{"type":"refund","order_id":"ada-1","refund_id":"R"}`), 200, `{"outcome":"revoked"}`)
	r.want(event(`{"type":"like","message_id":"m","author_uid":"ada","liker_uid":"bob"}`), 200, `{"outcome":"counted"}`)
	require.Empty(t, r.want(call{line: "GET /v1/receipts/purchase/ada-2"}, 200, `{"reason":"erased"}`).field("uid"))
	r.want(use("ada", 10, 1, "k"), 409, `{"code":"erased"}`)
	r.want(wear("ada", 2), 409, `{"code":"erased"}`)
	r.requireBooksBalance()
}
