package api_test

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/internal/web/api"
)

var players = flag.Int("players", 200, "how many race for a stock of a twentieth of that")

const economy = `
timezone: Asia/Tokyo
items:
  - {id: 10, name: Gem, kind: consumable}
  - {id: 20, name: Club, kind: pass, lasts: 10d, skus: [club10], price: [{item_id: 10, quantity: 1}]}
  - {id: 21, name: Ticket, kind: consumable, valid_until: "2101-06-01T00:00:00Z"}
  - {id: 30, name: Bow, kind: consumable, max_per_user: 1, price: [{item_id: 10, quantity: 30}]}
  - {id: 31, name: Cape, kind: consumable, stock: %d, price: [{item_id: 10, quantity: 10}]}
  - {id: 32, name: Hat, kind: consumable, price: [{item_id: 10, quantity: 5}, {item_id: 21}], on_sale: {from: "2101-04-01T00:00:00Z"}}
  - {id: 33, name: Arrow, kind: consumable, price: [{item_id: 10, quantity: 7}]}
  - id: 100
    name: Daily box
    kind: bundle
    max_per_user: 2
    per: day
    price: [{item_id: 10, quantity: 2}]
    contains: [{item_id: 21, quantity: 3}, {item_id: 30, optional: true}]
`

func march(day int) time.Time { return time.Date(2101, 3, day, 0, 0, 0, 0, time.UTC) }

// newShop returns a fleet with that catalog, and a side door to its database, whose time is March 1.
func newShop(t *testing.T, stock, replicas int, changes ...fleettest.Settings) (*rig, *storetest.Rig) {
	db := storetest.New(t, fmt.Sprintf(economy, stock))
	db.SetTime(march(1))
	return startOn(t, fleettest.On(t, db.URL, servertest.NATS(t)), replicas, changes...), db
}

func exchange(uid string, item, quantity int, key string) call {
	c := use(uid, item, quantity, key)
	c.line = strings.TrimSuffix(c.line, "use") + "buy"
	return c
}

func (c call) with(member string) call {
	c.body = strings.TrimSuffix(c.body, "}") + "," + member + "}"
	return c
}

func get(path string) call { return call{line: "GET " + path} }

func (r *rig) decoded[T any](c call) (body T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.want(c, 200, "").body), &body))
	return body
}

func (r *rig) operate(e grants.Event) {
	r.t.Helper()
	e.ByOperator = true
	v, err := r.Store.SettleOne(r.t.Context(), e)
	require.NoError(r.t, err)
	require.True(r.t, v.Outcome.Settles(), v)
}

// history reads all the pages, and calls between after each.
func (r *rig) history(query string, limit int, between func()) (entries []api.HistoryEntry) {
	for cursor := ""; ; between() {
		page := r.decoded[api.History](get(fmt.Sprintf("/v1/users/ada/history?limit=%d&cursor=%s%s", limit, cursor, query)))
		if entries, cursor = append(entries, page.Entries...), page.Next; cursor == "" {
			return entries
		}
		require.Len(r.t, page.Entries, limit)
	}
}

func TestABuyGetsTheSameReplyOnEveryRepeat(t *testing.T) {
	r, db := newShop(t, 1, 1)
	r.buy("A", "ada", 10, 60)
	steps := []struct {
		call    call
		status  int
		members string
	}{
		{exchange("ada", 30, 1, "a/1").with(`"price":[{"item_id":10,"quantity":30}]`), 200,
			`{"business_id":"shop:a/1","receipt":"/v1/receipts/exchange/shop:a%2F1","items":[{"item_id":30,"quantity":1}],"paid":[{"item_id":10,"quantity":30}]}`},
		{exchange("ada", 30, 1, "b"), 409, `{"code":"limit_reached","item_id":30,"detail":"Bow is limited to 1 for each user, ever, and this user has had 1"}`},
		{exchange("ada", 31, 2, "c"), 409, `{"code":"sold_out","detail":"Cape is limited to 1 in all, of which 1 remain"}`},
		{exchange("ada", 31, 1, "d").with(`"price":[{"item_id":10,"quantity":9}]`), 409, `{"code":"price_changed"}`},
		{exchange("ada", 32, 1, "e"), 409, `{"code":"not_for_sale","detail":"Hat is on sale from 2101-04-01T00:00:00Z"}`},
		{exchange("ada", 10, 1, "f"), 409, `{"code":"not_for_sale"}`},
		{exchange("ada", 33, 5, "g"), 409, `{"code":"not_enough","item_id":10,"remaining":30}`},
		{exchange("ada", 99, 1, "h"), 404, `{"code":"unknown_item"}`},
		{exchange("ada", 100, 2, "i"), 200, `{"items":[{"item_id":21,"quantity":6}],"paid":[{"item_id":10,"quantity":4}],
			"detail":"Bow is limited to 1 for each user, ever, and this user has had 1"}`},
		{use("ada", 10, 1, "j").with(`"reason":"a ride"`), 200, `{"remaining":25}`},
	}
	replies := make([]string, len(steps))
	for i, step := range steps {
		replies[i] = r.want(step.call, step.status, step.members).body
	}
	offers := func() (lines []string) {
		for _, o := range r.decoded[api.Offers](get("/v1/users/ada/offers")).Offers {
			lines = append(lines, fmt.Sprint(o.Name, " ", o.Available, " ", o.Code, " ", strings.TrimPrefix(o.ResetsAt.Format("Jan 2 15h"), "Jan 1 00h")))
		}
		return lines
	}
	require.Equal(t, []string{
		"Club 3650  ", "Bow 0 limit_reached ", "Cape 1  ", "Hat 0 not_for_sale ", "Arrow 1000000  ", "Daily box 0 limit_reached Mar 1 15h",
	}, offers())
	r.want(get("/v1/receipts/exchange/shop:a%2F1"), 200, `{"outcome":"granted","uid":"ada","items":[{"item_id":30,"quantity":1}]}`)

	// Neither a revocation, nor a new day, nor a new catalog changes a reply.
	r.operate(grants.Event{Type: grants.TypeRefund, Source: grants.TypeExchange, ID: "shop:a/1"})
	db.SetTime(march(2))
	storetest.Apply(t, r.Store, strings.NewReplacer("Bow", "Longbow", "quantity: 30", "quantity: 3").Replace(fmt.Sprintf(economy, 5)))
	require.Subset(t, offers(), []string{"Longbow 1  ", "Daily box 2  Mar 2 15h"})
	for i, step := range steps {
		again := r.want(step.call, step.status, "")
		require.Equal(t, []string{replies[i], "true"}, []string{again.body, again.header.Get("Idempotent-Replayed")})
	}
	for _, c := range []call{use("ada", 30, 1, "a/1"), exchange("ada", 10, 1, "j"), exchange("ada", 100, 1, "i"), use("ada", 10, 1, "j")} {
		r.want(c, 422, `{"code":"key_reused"}`)
	}
	for _, c := range []call{
		exchange("ada", 33, 0, "z"), exchange("ada", 33, 1_000_001, "z"), exchange("ada", 33, 1, ""), exchange("ada", 33, 1, "z").with(`"price":[]`),
		use("ada", 10, 1, "z").with(`"reason":"a\u0000"`), use("ada", 10, 1, "z").with(`"reason":"a\nb"`),
		use("ada", 10, 1, "z").with(`"reason":"` + strings.Repeat("x", 201) + `"`),
	} {
		r.want(c, 422, `{"code":"invalid"}`)
	}
	require.Equal(t, map[int64]int64{10: 55, 21: 6}, r.balances("ada", 0))

	r.want(get("/v1/items"), 200, `{"timezone":"Asia/Tokyo"}`)
	r.want(get("/v1/items/20"), 200, `{"kind":"pass","lasts":864000,"skus":["club10"],"price":[{"item_id":10,"quantity":1}],"on_sale":null}`)
	r.want(get("/v1/items/21"), 200, `{"valid_until":"2101-06-01T00:00:00Z","price":null}`)
	r.want(get("/v1/items/32"), 200, `{"on_sale":{"from":"2101-04-01T00:00:00Z"}}`)
	r.want(get("/v1/items/100"), 200, `{"per":"day","contains":[{"item_id":21,"quantity":3},{"item_id":30,"quantity":1,"optional":true}]}`)
}

func TestRacingBuysPayOnlyForWhatTheyGet(t *testing.T) {
	for name, settings := range map[string]fleettest.Settings{"with Redis": {}, "without Redis": {"GRANT_REDIS_URL": ""}} {
		t.Run(name, func(t *testing.T) {
			stock := *players / 20
			r, _ := newShop(t, stock, 3, settings)
			r.settle(storetest.Many(*players, `{"type":"purchase","order_id":"gems%[1]d","uid":"p%[1]d","item_id":10,"quantity":10}`)...)
			uids := r.Rows(`select uid from grantworker.user_backpack`)
			answers := r.together(*players, func(i int) call { return exchange(uids[i], 31, 1, uids[i]) })
			require.Equal(t, map[string]int{"": stock, "sold_out": *players - stock}, codes(answers))
			var want []string
			for i, a := range answers {
				want = append(want, uids[i]+map[bool]string{true: " 31 1", false: " 10 10"}[a.status == 200])
			}
			require.ElementsMatch(t, want, r.Rows(`select uid || ' ' || item_id || ' ' || remaining from grantworker.user_backpack where remaining > 0`))

			r.buy("few", "ada", 10, 13)
			answers = r.together(50, func(i int) call { return exchange("ada", 33, 1, numbered("fifty", i)) })
			require.Equal(t, map[string]int{"": 1, "not_enough": 49}, codes(answers))
			require.Equal(t, map[int64]int64{10: 6, 33: 1}, r.balances("ada", 0))

			// Half are spends and half are buys, so whichever comes first, the other half are refused.
			r.buy("more", "bob", 10, 100)
			answers = r.together(12, func(i int) call { return []call{use("bob", 10, 7, "both"), exchange("bob", 33, 1, "both")}[i%2] })
			require.Equal(t, map[string]int{"": 6, "key_reused": 6}, codes(answers))
			require.EqualValues(t, 93, r.balances("bob", 0)[10])
		})
	}
}

func TestWhatEndsLeavesTheBackpackForTheHistory(t *testing.T) {
	r, db := newShop(t, 1, 1)
	gift := func(order string, quantity int, end time.Time) {
		r.want(event(purchase(order, "ada", 10, quantity)).with(`"valid_until":"`+end.Format(time.RFC3339)+`"`), 200, `{"outcome":"granted"}`)
	}
	r.buy("paid", "ada", 10, 100)
	for i, order := range []string{"g1", "g2", "g3"} {
		gift(order, 10+i, march(5))
	}
	gift("g4", 4, march(9))
	r.buy("tickets", "ada", 21, 2)
	r.buy("club1", "ada", 20, 1)
	r.buy("club2", "ada", 20, 2)
	r.want(use("ada", 10, 3, "k"), 200, "")
	items := r.decoded[api.Backpack](backpack("ada")).Items
	require.Equal(t, fmt.Sprintf("134 [{30 %v} {4 %v}]", march(5), march(9)), fmt.Sprint(items[0].Remaining, items[0].Expiring))
	require.WithinDuration(t, march(31), items[1].ValidUntil, time.Hour)
	require.Empty(t, items[1].Expiring)
	require.Equal(t, "[{2 2101-06-01 00:00:00 +0000 UTC}]", fmt.Sprint(items[2].Expiring))

	db.SetTime(march(1).AddDate(0, 3, 0))
	whole := r.history("", 500, nil)
	require.Equal(t, map[int64]int64{10: 100}, r.balances("ada", 0))
	require.Equal(t, []string{
		"expiry 2 of tickets", "expiry 2 of club2", "expiry 1 of club1", "expiry 4 of g4", "expiry 12 of g3", "expiry 11 of g2", "expiry 7 of g1", "spend 3 of g1 use",
	}, told(whole)[:8])
	require.Equal(t, march(5), whole[6].At)
	g1 := whole[len(whole)-2]
	require.Equal(t, []any{int64(0), int64(7), march(5)}, []any{*g1.Remaining, g1.Expired, g1.ValidUntil})

	// A spend closes the gifts while the pages are halfway through them.
	pages := 0
	*whole[len(whole)-1].Remaining--
	require.Equal(t, whole, r.history("", 1, func() {
		if pages++; pages == 5 {
			r.want(use("ada", 10, 1, "closes"), 200, "")
		}
	}))
	require.Len(t, r.Rows(`select uid from grantworker.ledger where purpose = 'expiry'`), 4)
	require.Equal(t, whole, r.history("", 3, func() {})[1:])
}

func told(entries []api.HistoryEntry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Quantity, " of ", e.BusinessID, " ", e.Purpose, " ", e.Reason, " ",
			strings.TrimPrefix(e.Cause, "/v1/receipts/"))), " "))
	}
	return lines
}

func TestCorrectionsShowInReceiptsAndHistory(t *testing.T) {
	r, _ := newShop(t, 1, 1)
	part := func(id string, quantity int) call {
		return event(refund("A")).with(fmt.Sprintf(`"refund_id":%q,"items":[{"item_id":10,"quantity":%d}]`, id, quantity))
	}
	reversal := func(order string) call { return event(`{"type":"refund_reversal","order_id":"` + order + `"}`) }
	twice := func(c call, status int, members string) {
		t.Helper()
		require.Equal(t, r.want(c, status, members).body, r.want(c, status, "").body)
		r.AwaitAcked()
	}
	twice(part("R1", 20), 202, `{"outcome":"parked","reason":"waiting"}`)
	r.want(event(purchase("A", "ada", 10, 100)), 200, "")
	r.AwaitRows(`select reason from grantworker.parked_events`)
	twice(event(purchase("A", "ada", 10, 100)), 200, `{"outcome":"partly_revoked","revision":2,
		"items":[{"item_id":10,"quantity":20,"spent":0,"granted":100}],"refunds":[{"refund_id":"R1","items":[{"item_id":10,"quantity":20}]}]}`)
	twice(part("R1", 21), 409, `{"code":"conflict"}`)
	r.buy("B", "ada", 10, 30)
	r.want(use("ada", 10, 85, "k").with(`"reason":"a ride"`), 200, "")
	twice(event(refund("A")), 200, `{"outcome":"revoked","revision":3,"items":[{"item_id":10,"quantity":45,"spent":55}]}`)
	twice(reversal("A"), 200, `{"outcome":"partly_revoked","revision":4}`)
	twice(reversal("A").with(`"refund_id":"R1"`), 200, `{"outcome":"granted","revision":5,"refunded_at":null,
		"refunds":[{"refund_id":"R1","items":[{"item_id":10,"quantity":20}],"undone":true},{"undone":true}]}`)
	r.want(exchange("ada", 33, 1, "x"), 200, "")
	r.operate(grants.Event{Type: grants.TypeRefund, Source: grants.TypeExchange, ID: "shop:x"})
	r.want(get("/v1/receipts/exchange/shop:x"), 200, `{"outcome":"revoked","refunds":[{"by_operator":true}]}`)
	ticket := strings.Repeat("t", 512)
	r.operate(grants.Event{Type: grants.TypeAdjustment, ID: "T1", UID: "ada", Items: grants.Lines{{ItemID: 21, Quantity: 2}}})
	r.operate(grants.Event{Type: grants.TypeAdjustment, ID: ticket, UID: "ada", Items: grants.Lines{{ItemID: 21, Quantity: 5}}, Takes: true})
	r.want(get("/v1/receipts/adjustment/T1:ada"), 200, `{"outcome":"granted","items":[{"item_id":21,"quantity":2}]}`)
	r.want(get("/v1/receipts/adjustment/"+url.PathEscape(ticket+":ada")), 200, `{"outcome":"revoked","items":[{"item_id":21,"quantity":2}]}`)

	all := []string{
		"take 2 of T1:ada adjustment/" + ticket + ":ada", "grant 2 of T1:ada",
		"return 7 of A buy exchange/shop:x", "refund 1 of shop:x exchange/shop:x", "spend 7 of A buy exchange/shop:x", "grant 1 of shop:x",
		"return 20 of A purchase/A", "return 25 of B purchase/A", "refund 25 of B purchase/A",
		"spend 5 of B use a ride", "spend 80 of A use a ride", "grant 30 of B", "refund 20 of A purchase/A", "grant 100 of A",
	}
	require.Equal(t, all, told(r.history("&refunds=true", 3, func() {})))
	require.Equal(t, []string{all[0], all[1], all[2], all[4], all[5], all[9], all[10], all[11], all[13]}, told(r.history("", 2, func() {})))

	r.buy("C", "bob", 31, 1)
	twice(event(refund("C")), 200, `{"outcome":"revoked"}`)
	r.buy("D", "eve", 31, 1)
	const gone = `"detail":"Cape is limited to 1 in all, of which 0 remain"`
	twice(reversal("C"), 202, `{"outcome":"parked","reason":"blocked",`+gone+`}`)
	r.want(get("/v1/receipts/purchase/C"), 200, `{"outcome":"revoked","parked":{"reason":"blocked",`+gone+`}}`)
	twice(event(purchase("E", "bob", 31, 1)), 200, `{"outcome":"refused","reason":"sold_out","item_id":31,`+gone+`}`)
	twice(reversal("F"), 202, `{"reason":"waiting"}`)
	r.want(event(refund("F")), 200, "")
	r.AwaitRows(`select outcome from grantworker.receipts where business_id = 'F'`, "reinstated")
	twice(reversal("F"), 200, `{"outcome":"reinstated"}`)
	for _, typ := range []string{"exchange", "adjustment"} {
		r.want(event(`{"type":"`+typ+`","id":"1","uid":"ada","item_id":10}`), 422, `{"code":"malformed"}`)
	}
}
