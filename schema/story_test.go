package schema_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
)

// story is what the release did before the upgrade. To put more in the fixture,
// add to a chapter, with new users, and run testdata/record.sh.
type story struct {
	*site
	keyed []call
}

const (
	firstCatalog = `
sources: [{name: checkin, number: 100, allowed_items: [10]}]
rewards:
  registration: {items: [{item_id: 1}, {item_id: 3}]}
  like: {more_than: 2, items: [{item_id: 2}]}
items:
  - {id: 1, name: Rename card, kind: consumable}
  - {id: 2, name: Crowd favourite, kind: badge}
  - {id: 3, name: First two, kind: badge, stock: 2}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 11, name: Lantern, kind: consumable, stock: 5, max_per_user: 2}
  - {id: 13, name: Firework, kind: consumable}
  - {id: 14, name: Kite, kind: consumable}
  - {id: 100, name: Starter pack, kind: bundle, contains: [{item_id: 1, quantity: 2}, {item_id: 10, quantity: 500}]}
`
	// lastCatalog lacks the hat, which retires it.
	lastCatalog = "rename_card: 1" + firstCatalog
	hat         = `  - {id: 12, name: Hat, kind: consumable}`

	importHeader = "idempotent,uid,item_id,quantity,remaining,create_time"
	// lastExport has more spending than the first, an earlier row of a known order, and
	// rows of orders that were refunded (OLD3, OLD4, OLD5) or granted (W1) here.
	lastExport = importHeader + `
1_1_50,50,1,1,0,2025-03-01T10:00:00Z
10_3_OLD1,50,10,100,40,2025-03-02T10:00:00Z
1_3_OLD1,50,1,3,3,2025-03-02T11:00:00Z
13_3_OLD1,50,13,4,1,2025-03-01T09:00:00Z
10_3_OLD2,50,10,20,20,2025-03-03T10:00:00Z
1_3_OLD2,50,1,1,1,2025-03-03T10:00:00Z
10_3_OLD3,51,10,30,25,2025-03-04T10:00:00Z
1_3_OLD3,51,1,2,1,2025-03-04T10:00:00Z
10_3_OLD4,51,10,8,6,2025-03-05T10:00:00Z
10_3_OLD5,51,10,9,9,2025-03-06T10:00:00Z
1_3_W1,52,1,2,1,2025-03-07T10:00:00Z
10_3_W1,52,10,10,7,2025-03-07T10:00:00Z`
)

func (s *story) play() {
	s.run("grantworker catalog apply - --by ops", firstCatalog)
	s.trimmed()
	_, stop := s.startWorker()
	s.spend("game", "too-early", "1/name", `{"name":"ada"}`, "renames_off")
	s.run("grantworker catalog apply - --by ops", lastCatalog+hat)
	s.settle(`{"type":"purchase","order_id":"HAT1","uid":1,"item_id":12}`)
	s.run("grantworker catalog apply - --by ops", lastCatalog)
	s.rewards()
	s.orders()
	s.spends()
	s.refunds()
	s.campaigns()
	s.imports()
	s.unreadFields()
	s.parked()
	s.unfinished(stop)
}

// publish sends each event as a message, on the subject of its type.
func (s *site) publish(events ...string) {
	s.t.Helper()
	for _, event := range events {
		var named struct {
			Type string `json:"type"`
		}
		require.NoError(s.t, json.Unmarshal([]byte(event), &named))
		s.Publish(client.Live, named.Type, event)
	}
}

// settle has the events settled one after the other.
func (s *site) settle(events ...string) {
	s.t.Helper()
	for _, event := range events {
		s.publish(event)
		s.AwaitAcked()
	}
}

// spend makes a request with a new key, whose answer must contain want.
func (s *story) spend(caller, key, path, body, want string) {
	s.t.Helper()
	c := s.send(call{Caller: caller, Method: http.MethodPost, Path: "users/" + path, Key: key, Body: body})
	require.Contains(s.t, c.Answer, want)
	s.keyed = append(s.keyed, c)
}

// trimmed leaves two gaps in the stream: one that a worker made, and one that an operator accepted.
func (s *story) trimmed() {
	window := s.Settings["GRANT_REPLAY_WINDOW"]
	s.Settings["GRANT_REPLAY_WINDOW"] = "1s"
	_, stop := s.startWorker()
	s.AwaitAcked()
	s.Publish(client.Bulk, "purchase", `{"order_id":"T1","uid":9,"item_id":10}`)
	s.AwaitRows(`select lane from grantworker.stream_trims where lane = 'bulk'`, "bulk")
	s.settle(`{"type":"purchase","order_id":"T2","uid":9,"item_id":10}`)
	s.AwaitRows(`select up_to from grantworker.stream_trims where lane = 'live'`, "2")
	stop()
	s.Settings["GRANT_REPLAY_WINDOW"] = window

	s.publish(`{"type":"purchase","order_id":"T3","uid":9,"item_id":10}`)
	stream, err := s.JS.Stream(s.t.Context(), s.Namespace.Stream())
	require.NoError(s.t, err)
	require.NoError(s.t, stream.DeleteMsg(s.t.Context(), 3))
	s.run("grantworker audit --accept-gaps --reason test --by ops")
}

func (s *story) rewards() {
	s.settle(
		`{"type":"registration","uid":1,"name":"ada"}`,
		`{"type":"registration","uid":2,"name":"Zoë"}`,
		`{"type":"registration","uid":3,"name":"ADA"}`, // The name is taken, and the badge is gone.
		`{"type":"like","message_id":"M1","author_uid":1,"liker_uid":2}`,
		`{"type":"like","message_id":"M1","author_uid":1,"liker_uid":3}`,
		`{"type":"like","message_id":"M1","author_uid":1,"liker_uid":4}`,
		`{"type":"like","message_id":"M2","author_uid":1,"like_count":9}`, // The author has the badge already.
		`{"type":"like","message_id":"M3","author_uid":2,"liker_uid":1}`,
		`{"type":"like","message_id":"M3","author_uid":2,"liker_uid":3}`,
		`{"type":"checkin","id":"1:2027-01-02","uid":1,"item_id":10,"quantity":5}`,
		`{"type":"checkin","id":"2:2027-01-02","uid":2,"item_id":10,"quantity":5}`,
		`{"type":"refund","source":"checkin","id":"2:2027-01-02"}`)
	for uid, badge := range map[string]string{"1": "2", "2": "3"} {
		worn := s.send(call{Caller: "game", Method: http.MethodPut, Path: "users/" + uid + "/badge", Body: `{"item_id":` + badge + `}`})
		require.Less(s.t, worn.Status, 300, worn.Answer)
	}
}

func (s *story) orders() {
	s.settle(
		`{"type":"purchase","order_id":"ONE","uid":1,"item_id":10,"quantity":20}`,
		`{"type":"purchase","order_id":"MANY","uid":1,"items":[{"item_id":11},{"item_id":10,"quantity":30},{"item_id":1}]}`,
		`{"type":"purchase","order_id":"PACK","uid":1,"item_id":100}`,
		`{"type":"purchase","order_id":"MIXED","uid":2,"items":[{"item_id":100,"quantity":2},{"item_id":10,"quantity":7}]}`,
		`{"type":"purchase","order_id":"10_3_a:b, '订单'/\\%","uid":"玩家_1:x","item_id":10,"quantity":9}`,
		`{"type":"purchase","order_id":"CAPPED","uid":1,"item_id":11,"quantity":2}`,
		`{"type":"purchase","order_id":"L1","uid":2,"item_id":11,"quantity":2}`,
		`{"type":"purchase","order_id":"L2","uid":3,"item_id":11,"quantity":2}`,
		`{"type":"purchase","order_id":"SOLD","uid":4,"items":[{"item_id":11},{"item_id":10}]}`,
		`{"type":"purchase","order_id":"HAT2","uid":1,"item_id":12}`)
	// One message is one transaction, so these share a time.
	s.Publish(client.Live, "purchase", `{"order_id":"TWIN1","uid":3,"item_id":10,"quantity":2}
		{"order_id":"TWIN2","uid":3,"item_id":10,"quantity":3}`)
	s.AwaitAcked()
}

func (s *story) spends() {
	s.spend("game", "k1", "1/items/10/use", `{"quantity":2}`, `"remaining":553`)
	s.spend("shop", "k1", "1/items/10/use", `{"quantity":33}`, `"remaining":520`) // It draws on three rows.
	s.spend("game", "shop:k1", "1/items/12/use", `{"quantity":1}`, `"remaining":0`)
	s.spend("game", `:a::b: '"\%_,{~}`, "玩家_1:x/items/10/use", `{"quantity":4}`, `"remaining":5`)
	s.spend("game", strings.Repeat("k", 255), "3/items/10/use", `{"quantity":3}`, `"remaining":2`)
	s.spend("game", "short", "1/items/10/use", `{"quantity":1000000000000}`, "not_enough")
	s.spend("game", "nobody", "404/items/10/use", `{"quantity":1}`, "not_enough")
	s.spend("game", "badge", "1/items/2/use", `{"quantity":1}`, "not_spendable")
	s.spend("game", "unknown", "1/items/99/use", `{"quantity":1}`, "unknown_item")
	s.spend("game", "name", "1/name", `{"name":" 小  明 "}`, `"name":"小 明"`)
	s.spend("game", "same", "1/name", `{"name":"小 明"}`, "same_name")
	s.spend("game", "taken", "3/name", `{"name":"ZOË"}`, "name_taken")
	s.spend("game", "cardless", "4/name", `{"name":"bo"}`, "no_rename_card")
}

func (s *story) refunds() {
	s.settle(
		`{"type":"purchase","order_id":"R-SPENT","uid":20,"item_id":10,"quantity":3}`,
		`{"type":"purchase","order_id":"R-PART","uid":20,"item_id":100}`,
		`{"type":"purchase","order_id":"R-WHOLE","uid":20,"item_id":10,"quantity":7}`)
	s.spend("game", "before-refunds", "20/items/10/use", `{"quantity":103}`, `"remaining":407`)
	s.settle(
		`{"type":"refund","order_id":"R-SPENT"}`,
		`{"type":"refund","order_id":"R-PART","uid":20}`,
		`{"type":"refund","order_id":"R-WHOLE"}`,
		`{"type":"refund","order_id":"CAPPED"}`,
		`{"type":"refund","order_id":"R-FIRST"}`,
		`{"type":"purchase","order_id":"R-FIRST","uid":20,"item_id":10}`,
		`{"type":"refund","order_id":"R-WAITS"}`,
		`{"type":"refund","order_id":"R-NAMED","uid":20}`)
}

func (s *story) campaigns() {
	s.run("publisher campaign spring - --item 10 --quantity 5 --wait", "uid", "30", "31")
	s.run("publisher campaign mistake - --item 100 --wait", "uid", "30", "31")
	s.spend("game", "gift", "30/items/10/use", `{"quantity":6}`, `"remaining":499`)
	s.run("grantworker revoke --campaign mistake --reason wrong-list --yes --by ops")
	s.run("publisher campaign mistake - --item 100 --wait", "uid", "32")
}

func (s *story) imports() {
	s.run("grantworker import - --by ops", importHeader,
		"1_1_50,50,1,1,0,2025-03-01T10:00:00Z",
		"10_3_OLD1,50,10,100,90,2025-03-02T10:00:00Z",
		"1_3_OLD1,50,1,3,3,2025-03-02T11:00:00Z",
		"10_3_OLD2,50,10,20,20,2025-03-03T10:00:00Z",
		"1_3_OLD2,50,1,1,1,2025-03-03T10:00:00Z",
		"10_3_OLD3,51,10,30,25,2025-03-04T10:00:00Z")
	s.spend("game", "imported", "50/items/10/use", `{"quantity":15}`, `"remaining":95`)
	s.settle(
		`{"type":"refund","order_id":"OLD3"}`,
		`{"type":"refund","order_id":"OLD4"}`,
		`{"type":"refund","order_id":"OLD5"}`,
		`{"type":"purchase","order_id":"OLD5","uid":51,"item_id":10,"quantity":9}`,
		`{"type":"purchase","order_id":"W1","uid":52,"item_id":10,"quantity":10}`)
	s.run("grantworker import - --by ops", lastExport)
}

// unreadFields has events that the release read otherwise than today's decoder does.
func (s *story) unreadFields() {
	for order := range strings.FieldsSeq("O-PLAIN O-ID O-TWO O-SKU O-SKUS O-REVOKED O-KEPT") {
		s.settle(`{"type":"purchase","order_id":"` + order + `","uid":70,"item_id":10,"quantity":10}`)
	}
	s.run("grantworker revoke --order O-REVOKED --reason fraud --yes --by ops")
	s.settle(
		`{"type":"refund","order_id":"O-PLAIN"}`,
		`{"type":"refund","order_id":"O-ID","refund_id":"R1"}`,
		`{"type":"refund","order_id":"O-TWO","refund_id":"R1","refund_amount":1}`,
		`{"type":"refund","order_id":"O-TWO","refund_id":"R2","refund_amount":2}`,
		`{"type":"refund","order_id":"O-SKU","refund_id":"R1","sku":"gems"}`,
		`{"type":"refund","order_id":"O-SKUS","refund_id":"R1","sku":"gems"}`,
		`{"type":"refund","order_id":"O-SKUS","refund_id":"R2","sku":"hat"}`,
		`{"type":"refund","order_id":"O-EARLY","sku":"gems"}`,
		`{"type":"refund","order_id":"O-REVOKED","refund_id":"R1"}`,
		`{"type":"refund","order_id":"O-KEPT"}`,
		"{\"type\":\"purchase\",\"order_id\":\"`WX1\",\"uid\":71,\"item_id\":10}",

		// These park, and are discarded. The last two had digests of their own, and now share one.
		`{"type":"purchase","order_id":"D-UNTIL","uid":70,"item_id":15,"valid_until":"2200-01-01T00:00:00Z"}`,
		`{"type":"refund","source":"quest","id":"Q1","uid":70,"refund_id":"R1"}`,
		`{"type":"refund","order_id":"ONE","uid":70,"sku":"gems"}`,
		`{"type":"refund_reversal","order_id":"O-KEPT","uid":70,"refund_id":"R1"}`,
		`{"type":"refund_reversal","order_id":"O-KEPT","uid":70,"id":"a","item_id":10}`,
		`{"type":"refund_reversal","order_id":"O-KEPT","uid":70,"id":"b","item_id":10}`)
	s.run("grantworker parked discard --uid 70 --yes --note test --by ops")
}

func (s *story) parked() {
	s.run("grantworker pause --item 13 --reason price --by ops")
	s.run("grantworker pause --item 14 --reason price --by ops")
	s.Publish(client.Live, "purchase", "not JSON \xff\x00")
	s.settle(
		`{"type":"purchase","order_id":"ONE","uid":40,"item_id":10}`,
		`{"type":"quest","id":"Q1","uid":40,"item_id":10}`,
		`{"type":"purchase","order_id":"P-UNKNOWN","uid":40,"item_id":15}`,
		`{"type":"purchase","order_id":"P-PAUSED","uid":40,"item_id":13}`,
		`{"type":"purchase","order_id":"P-RESUMED","uid":40,"item_id":14}`,
		`{"type":"purchase","order_id":"P-LATER","uid":40,"item_id":10,"deliver_at":"2200-01-01T00:00:00Z","valid_until":"2201-01-01T00:00:00Z"}`,
		`{"type":"purchase","order_id":"D-DISCARDED","uid":41,"item_id":15}`,
		`{"type":"purchase","order_id":"PACK","uid":42,"item_id":1}`,
		`{"type":"purchase","order_id":"D-CORRECTED","uid":43,"item_id":10,"quantity":-1}`)
	s.run("grantworker parked discard --uid 41 --yes --note test --by ops")
	s.correct("42", `{"type":"purchase","order_id":"D-RENAMED","uid":42,"item_id":1}`)
}

// correct replaces the user's only parked event.
func (s *story) correct(uid, event string) {
	id := s.Rows(`select id from grantworker.parked_events where encode(payload, 'escape') like '%"uid":` + uid + `,%'`)
	require.Len(s.t, id, 1)
	s.run("grantworker parked retry "+id[0]+" --payload - --by ops", event)
}

// unfinished stops the worker, and leaves work of every kind to the next one.
func (s *story) unfinished(stop func()) {
	soon := time.Now().Add(3 * time.Second).Format(time.RFC3339)
	s.settle(fmt.Sprintf(`{"type":"purchase","order_id":"P-DUE","uid":40,"item_id":1,"deliver_at":%q}`, soon))
	stop()
	s.run("grantworker resume --item 14 --by ops")
	// Only workers relay, so the results of these two stay in the outbox.
	s.run("grantworker revoke --order L2 --reason chargeback --yes --by ops")
	s.correct("43", `{"type":"purchase","order_id":"D-CORRECTED","uid":43,"item_id":10}`)

	s.publish(
		`{"type":"purchase","order_id":"ONE","uid":1,"item_id":10,"quantity":20}`,
		`{"type":"purchase","order_id":"U-DELIVERED","uid":60,"item_id":11}`,
		`{"type":"purchase","order_id":"R-WAITS","uid":60,"item_id":10}`,
		`{"type":"like","message_id":"M3","author_uid":2,"liker_uid":4}`)
	s.run("publisher campaign spring - --item 10 --quantity 5", "uid", "31", "60")
	// The first two were delivered to a worker that died.
	lane, err := s.JS.Consumer(s.t.Context(), s.Namespace.Stream(), client.Live.Consumer())
	require.NoError(s.t, err)
	for range 2 {
		_, err = lane.Next()
		require.NoError(s.t, err)
	}
	s.AwaitRows(`select business_id from grantworker.parked_events where due_at < now()`, "P-DUE")
}
