package grants_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
)

func TestSpellingsOfOneEventDecodeAlike(t *testing.T) {
	want := grants.Event{Type: "purchase", ID: "9007199254740993", UID: "42", Items: []grants.Line{{ItemID: 1, Quantity: 2}}}
	for _, text := range []string{
		`{"order_id":"9007199254740993","uid":"42","item_id":1,"quantity":2}`,
		`{"type":"purchase","v":1,"orderId":9007199254740993,"USER_ID":42,"ItemID":"1","qty":2.0}`,
		"\uFEFF {\r\n \"order_id\": 9007199254740993,\r\n \"\\u0075id\": \"\\u00342\",\r\n \"items\": [{\"itemId\": 1, \"Qty\": \"2\"}]\r\n}\r\n",
		`{"type":null,"order_id":9007199254740993,"uid":42,"item_id":1,"quantity":2,"items":null,"deliver_at":null}`,
		`{"id":7,"id":8,"amount":9.99,"note":"` + "\xff" + `","buyer":{"uid":1},"order_id":9007199254740993,"uid":42,"item_id":1,"quantity":2}`,
	} {
		events := grants.AppendMessage(nil, "purchase", []byte(text))
		require.Len(t, events, 1, text)
		require.Equal(t, want.Digest(), events[0].Digest())
		events[0].Payload = nil
		require.Equal(t, want, events[0], text)
	}
}

func TestMalformedEventsNameTheirCause(t *testing.T) {
	const order = `{"order_id":"A","uid":1,`
	for _, tc := range []struct{ typ, text, want string }{
		{"purchase", ``, "does not begin with {"},
		{"purchase", `[{}]`, "an array is not a batch"},
		{"purchase", order, "ends too early"},
		{"purchase", order + `"item_id":1}{}`, "more text follows"},
		{"purchase", order + `"item_id":01}`, "at byte"},
		{"purchase", order + `"item_id":1,"type":"refund"}`, `type is "refund", but the event was sent as "purchase"`},
		{"purchase", order + `"item_id":1,"v":2}`, "the only format version is 1"},
		{"purchase", order + `"item_id":1,"user_id":1}`, "uid is given twice"},
		{"purchase", order + `"item_id":1,"items":[{"item_id":1}]}`, "item_id stands beside items"},
		{"purchase", order + `"qty":2,"items":[{"item_id":1}]}`, "quantity stands beside items"},
		{"purchase", order + `"items":[]}`, "item_id is missing"},
		{"purchase", order + `"items":[{"item_id":1},{"id":1}]}`, "line 2 must be an object with an item_id"},
		{"purchase", order + `"items":[{"item_id":1,"qty":1,"quantity":2}]}`, "line 1: quantity is given twice"},
		{"purchase", order + `"items":[` + strings.Repeat(`{"item_id":1},`, 100) + `{"item_id":1}]}`, "more than 100 lines"},
		{"purchase", order + `"item_id":0}`, "item_id is 0"},
		{"purchase", order + `"item_id":9223372036854775808}`, "item_id is too large"},
		{"purchase", order + `"item_id":1,"quantity":0}`, "quantity is 0"},
		{"purchase", order + `"item_id":1,"quantity":1000001}`, "from 1 to 1,000,000"},
		{"purchase", order + `"item_id":1,"quantity":1.5}`, "whole number"},
		{"purchase", order + `"item_id":1,"deliver_at":"2027-02-06T00:00:00"}`, "not a time with a zone"},
		{"purchase", order + `"item_id":1,"deliver_at":"9999-12-31T23:00:00-08:00"}`, "outside the years"},
		{"registration", `{"uid":1.23457E+17}`, "integer in plain digits"},
		{"registration", `{"uid":""}`, "uid is missing"},
		{"registration", `{"uid":"a "}`, "begins or ends with a space"},
		{"registration", `{"uid":"a\u0000"}`, "control character"},
		{"registration", `{"uid":"\ud800"}`, "not valid Unicode"},
		{"registration", "{\"uid\":\"\xff\"}", "not UTF-8"},
		{"registration", `{"uid":` + strings.Repeat("1", 129) + `}`, "at most 128"},
		{"purchase", `{"uid":1,"item_id":1,"order_id":` + strings.Repeat("1", 513) + `}`, "at most 512"},
		{"like", `{"author_uid":1,"like_count":1,"message_id":` + strings.Repeat("1", 129) + `}`, "at most 128"},
		{"purchase", order + `"sku":" a"}`, `sku " a" begins or ends with a space`},
		{"registration", `{"uid":1,"deliver_at":"2027-02-06T00:00:00Z"}`, "is for events that name items"},
		{"like", `{"message_id":1,"author_uid":1}`, "give liker_uid or like_count"},
		{"refund", `{"order_id":"A","quantity":5}`, "a refund that names no item"},
		{"refund", `{"order_id":"A","refund_id":"R","items":[{"sku":"a","qty":0}]}`, "quantity is 0"},
		{"refund", `{"order_id":"A","refund_id":{}}`, "refund_id is an object"},
		{"refund_reversal", `{"refund_id":"R"}`, "order_id is missing"},
		{"refund_reversal", `{"id":"A","source":"exchange"}`, "cannot be refunded"},
		{"adjustment", `{"id":"A","uid":1,"item_id":1}`, "is built in"},
		{"refund", `{"order_id":"A","source":"like"}`, "cannot be refunded"},
		{"refund", `{"order_id":"A","id":"B","source":"checkin"}`, "differ"},
		{"campaign", `{"campaign":"a:b","uid":1,"item_id":1}`, "campaign"},
		{"", `{"uid":1}`, "type is missing"},
	} {
		e, err := grants.Parse(tc.typ, []byte(tc.text))
		require.ErrorContains(t, err, tc.want, tc.text)
		require.Equal(t, err.Error(), e.Flaw)
		require.Equal(t, tc.text, string(e.Payload))
	}
}

func TestASKUStandsInPlaceOfAnItemID(t *testing.T) {
	order := `{"order_id":"` + strings.Repeat("t", grants.MaxOrderIDBytes) + `","uid":1,`
	for text, want := range map[string]grants.Lines{
		`"SKU":"gems, 1:2","qty":2}`:                 {{SKU: "gems, 1:2", Quantity: 2}},
		`"sku":{},"item_id":1}`:                      {{ItemID: 1, Quantity: 1}},
		`"items":[{"sku":7},{"item_id":1,"sku":8}]}`: {{SKU: "7", Quantity: 1}, {ItemID: 1, Quantity: 1}},
	} {
		e, err := grants.Parse("purchase", []byte(order+text))
		require.NoError(t, err)
		require.EqualValues(t, want, e.Items)
		require.EqualValues(t, want, grants.Decode("purchase", e.AppendJSON(nil)).Items)
		stored, err := grants.ParseLines(want.String())
		require.NoError(t, err)
		require.Equal(t, want, stored)
	}
}

// The first two are the digests that the first release stored.
func TestDigestsCoverNewFieldsOnlyWherePresent(t *testing.T) {
	const order, refund = `{"type":"purchase","order_id":"A","uid":1,"item_id":1`, `{"type":"refund","order_id":"A"`
	digest := func(text string) string { return fmt.Sprintf("%x", new(grants.Decode("", []byte(text+"}"))).Digest()) }
	require.Equal(t, "d7317a4f7d8df5af039739bf61103c60", digest(order+`,"valid_until":""`))
	require.Equal(t, "48a1841817ab75036bf1465c4720dca0", digest(refund+`,"refund_id":null`))
	seen := map[string]bool{}
	for _, text := range []string{
		order, order + `,"valid_until":"2027-02-06T00:00:00Z"`, order + `,"valid_until":"2027-02-07T00:00:00Z"`,
		refund, refund + `,"refund_id":1`, refund + `,"refund_id":2`, refund + `,"refund_id":1,"sku":"a"`, `{"type":"refund_reversal","order_id":"A"`,
	} {
		require.False(t, seen[digest(text)], text)
		seen[digest(text)] = true
	}
}

func TestABadLineSpoilsOnlyItself(t *testing.T) {
	events := grants.AppendMessage(nil, "registration", []byte("{\"uid\":1}\r\n\r\n{\"uid\":\n{\"uid\":\"042\"}\n"))
	require.Len(t, events, 3)
	require.Equal(t, []string{"1", "", "042"}, []string{events[0].UID, events[1].UID, events[2].UID})
	require.Empty(t, events[0].Flaw+events[2].Flaw)
	require.Equal(t, `{"uid":`, string(events[1].Payload))
}

func TestAnArrayThatSpansLinesIsKeptWhole(t *testing.T) {
	for _, text := range []string{"[\r\n{\"uid\":1},\r\n{\"uid\":2}\r\n]", "[{\"uid\":1},\n{\"uid\":2}\n]", "[\n{\"uid\":1}"} {
		events := grants.AppendMessage(nil, "registration", []byte(text))
		require.Len(t, events, 1, text)
		require.Contains(t, events[0].Flaw, "an array is not a batch")
		require.Equal(t, text, string(events[0].Payload))
		require.False(t, events[0].Traceable(), "its absence must not keep an upgraded worker from starting")
	}
	for _, badLine := range []string{`[{"uid":1}]`, `[INFO] started`} {
		events := grants.AppendMessage(nil, "registration", []byte(badLine+"\n{\"uid\":2}"))
		require.Len(t, events, 2, badLine)
		require.Empty(t, events[1].Flaw)
		require.True(t, events[0].Traceable())
	}
}

func TestEmptyValuesAreAbsent(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":"purchase","order_id":"A","uid":1,"item_id":1,"quantity":"","items":[ ],"deliver_at":"","count":""}`: `{"order_id":"A","uid":"1","item_id":1,"quantity":1}`,
		`{"type":"purchase","order_id":"A","uid":1,"item_id":"","sku":"a","deliver_at":"0001-01-01T00:00:00Z"}`:       `{"order_id":"A","uid":"1","sku":"a","quantity":1}`,
		`{"type":"refund","order_id":"A","uid":"","source":"","items":[],"line_items":[]}`:                            `{"order_id":"A"}`,
	} {
		e, err := grants.Parse("", []byte(text))
		require.NoError(t, err, text)
		require.Equal(t, want, string(e.AppendJSON(nil)))
	}
}

func TestUnknownFieldsThatMakeADefaultAGuess(t *testing.T) {
	const order, refund = `{"type":"purchase","order_id":"A","uid":1,`, `{"type":"refund","order_id":"A",`
	ignored := grants.IgnoredFields{}
	ignored.Add("amount_paid")
	for text, want := range map[string]string{
		order + `"item_id":1,"Amount":500}`:                                `field "amount" may be the quantity`,
		order + "\"sku\":1,\r\n\"购买数量\":5}":                                `"购买数量" may be the quantity`,
		order + `"items":[{"item_id":1,"qty":2},{"item_id":2,"units":3}]}`: `"units" may be the quantity`,
		order + `"items":[{"item_id":1}],"count":3}`:                       `"count" may be the quantity`,
		order + `"item_id":1,"qty":2,"count":3,"expiresAt":1}`:             `field "expiresAt" may mean that the items expire`,
		order + `"item_id":1,"amountPaid":1,"count":3,"ttl":1}`:            `fields "count", "ttl" may give`,
		refund + `"voidedQuantity":1}`:                                     `"voidedQuantity" may mean that only part`,
		refund + `"amount":5}`:                                             `"amount" may mean that only part`,
		refund + `"sku":"a","voidedQuantity":2}`:                           `"voidedQuantity" may be the quantity`,
		order + `"item_id":1,"valid_until":0}`:                             `valid_until is not a time`,
		refund + `"line_items":[{}]}`:                                      `"line_items" may mean that only part`,

		order + `"item_id":1,"quantity":1,"amount":500}`:                             "",
		order + `"item_id":1,"AmountPaid":5,"count":null,"account":1,"country":1}`:   "",
		order + `"items":[{"item_id":1,"qty":2,"amount":5},{"item_id":2}],"line":1}`: "",
		refund + `"sku":"a","qty":2,"amount":5,"partial":true,"valid_until":0}`:      "",
		order + `"item_id":1,"ttl":5,"valid_until":"2027-02-06T00:00:00Z"}`:          "",
		`{"type":"refund_reversal","order_id":"A","items":7,"amount":5}`:             "",
		refund + `"expires_at":1,"status":"done"}`:                                   "",
		`{"type":"registration","uid":1,"login_count":1}`:                            "",
	} {
		e, err := grants.Parse("", []byte(text))
		require.NoError(t, err, text)
		require.Contains(t, e.Ambiguity(ignored), want, text)
		require.Equal(t, want == "", e.Ambiguity(ignored) == "", text)
		require.NotContains(t, string(e.AppendJSON(nil)), "\n")
		copied := grants.Decode(e.Type, e.AppendJSON(nil))
		require.Equal(t, e.Ambiguity(nil), copied.Ambiguity(nil), "a copy must be as ambiguous")
	}
}

func TestAMessageOverTheLimitIsKeptWhole(t *testing.T) {
	full := strings.Repeat("{\"uid\":1}\n", grants.MaxMessageEvents)
	require.Len(t, grants.AppendMessage(nil, "registration", []byte(full)), grants.MaxMessageEvents)
	events := grants.AppendMessage(make([]grants.Event, 1), "registration", []byte(full+`{"uid":2}`))
	require.Len(t, events, 2)
	require.Contains(t, events[1].Flaw, "more than 1000 lines")
	require.Equal(t, full+`{"uid":2}`, string(events[1].Payload))
}

func parseResultMessage(t *testing.T, m grants.ResultMessage) []grants.Result {
	var body struct{ Results []grants.Result }
	decoder := json.NewDecoder(strings.NewReader(string(m.Body)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&body), "%s", m.Body)
	require.Len(t, body.Results, m.Count)
	return body.Results
}

func TestWrittenResultsParseAsResult(t *testing.T) {
	at, b, lines := time.Date(2027, 1, 2, 3, 4, 5, 6000, time.UTC), grants.Boundary{Source: 3, BusinessID: `A"1`}, grants.Lines{{ItemID: 1, Quantity: 2}}
	order, refund := grants.Event{Type: "purchase", ID: b.BusinessID}, grants.Event{Type: "refund", ID: b.BusinessID}
	partial := grants.Event{Type: "refund", ID: b.BusinessID, RefundID: "R1"}
	var got []grants.Result
	for _, m := range grants.Results([]grants.Event{order, order, order, refund, order, partial}, []grants.Verdict{
		{Outcome: grants.Granted, Boundary: b, UID: "玩家", Items: lines},
		{Outcome: grants.Duplicate, Boundary: b},
		{Outcome: grants.Refused, Reason: grants.SoldOut, Boundary: b, UID: "7", Items: lines},
		{Outcome: grants.Revoked, Boundary: b, UID: "7", Items: lines, Spent: []int64{3}, Revision: 2},
		{Outcome: grants.Parked, Reason: grants.Conflict, Detail: "it is\n\"taken\"", Boundary: b},
		{Outcome: grants.PartlyRevoked, Boundary: b, Items: lines, Spent: []int64{0}, Revision: 3, Further: true},
	}, at) {
		got = append(got, parseResultMessage(t, m)...)
	}
	require.Len(t, got, 5)
	require.Regexp(t, `^3_A"1_parked_conflict_[0-9a-f]{32}$`, got[3].ID)
	items := []grants.ResultItem{{ItemID: 1, Quantity: 2}}
	want := []grants.Result{
		{ID: `3_A"1_granted`, Outcome: grants.Granted, UID: "玩家", Items: items},
		{ID: `3_A"1_refused`, Outcome: grants.Refused, Reason: grants.SoldOut, UID: "7", Items: items},
		{ID: `3_A"1_revoked`, Outcome: grants.Revoked, UID: "7", Revision: 2, Items: []grants.ResultItem{{ItemID: 1, Quantity: 2, Spent: 3}}},
		{ID: got[3].ID, Outcome: grants.Parked, Reason: grants.Conflict, Detail: "it is\n\"taken\"", Items: []grants.ResultItem{}},
		{ID: `3_A"1_partly_revoked_3`, Outcome: grants.PartlyRevoked, RefundID: "R1", Revision: 3, Items: items},
	}
	for i := range want {
		want[i].Source, want[i].BusinessID, want[i].SettledAt = "purchase", b.BusinessID, at
	}
	require.Equal(t, want, got)
}

// Whatever arrives must be storable, and a sound event must survive re-encoding.
func FuzzAppendMessage(f *testing.F) {
	f.Add("purchase", `{"order_id":"A","uid":1,"items":[{"item_id":1},{"item_id":2,"qty":"3"}],"deliver_at":"2027-02-06T00:00:00+08:00"}`)
	f.Add("like", "{\"message_id\":1,\"author_uid\":\"\\u00e9\",\"like_count\":11}\n{\"liker_uid\":[")
	f.Add("refund", `{"source":"checkin","id":"7:1","uid":null}`)
	f.Add("", `{"type":"registration","uid":1,"name":"ada"}`)
	f.Add("campaign", `{"campaign":"a","user_id":1,"item_id":1.0}`)
	f.Add("purchase", "{\"order_id\":\"null\",\n\"uid\":1,\"items\":[{\"sku\":\"a:b\",\"itemCount\":2}],\"有效期\":1,\"deliver_at\":\"\"}")
	f.Add("refund", `{"order_id":1,"items":[],"\u0070art":true}`)
	f.Add("like", "[\n{}\n]")
	f.Add("refund", `{"order_id":1,"refundId":7,"items":[{"sku":"a"},{"item_id":1,"qty":2}]}`)
	f.Add("refund_reversal", "{\"source\":\"checkin\",\"id\":1,\"refund_id\":\"R\"}\n{\"order_id\":1,\"refund_id\":\"\xff\"}")
	f.Add("campaign", `{"campaign":"a","uid":1,"item_id":1,"valid_until":"2027-02-06T00:00:00.1234567+08:00"}`)
	f.Fuzz(func(t *testing.T, typ, data string) {
		events := grants.AppendMessage(nil, typ, []byte(data))
		require.True(t, len(events) >= 1 && len(events) <= grants.MaxMessageEvents)
		for _, e := range events {
			stored := strings.Join([]string{e.Type, e.SourceName(), e.BusinessID(), e.UID, e.Flaw, e.Ambiguity(nil)}, " ")
			require.True(t, utf8.ValidString(stored) && !strings.Contains(stored, "\x00") && len(stored) < 5000, "%q", stored)
			parseResultMessage(t, grants.Results([]grants.Event{e}, []grants.Verdict{{Outcome: grants.Parked, UID: e.UID, Detail: e.Flaw}}, time.Time{})[0])
			if e.Flaw == "" {
				again := grants.Decode(e.Type, e.AppendJSON(nil))
				require.Empty(t, again.Flaw)
				require.Equal(t, e.Digest(), again.Digest())
				require.Equal(t, e.Name, again.Name)
				require.Equal(t, e.Ambiguity(nil), again.Ambiguity(nil))
				asked, err := grants.ParseLines(grants.Sum(e.Items).String())
				require.NoError(t, err)
				require.Equal(t, grants.Sum(e.Items), asked)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	const order = `{"type":"purchase","order_id":"A1001","uid":20001,"item_id":1,"quantity":2`
	for _, bc := range []struct{ name, text string }{
		{"clean", order + `}`},
		{"harmless", order + `,"currency":"CNY","createdAt":"2027-01-02T03:04:05Z","payment_channel":"wechat","country":"CN"}`},
		{"unknown fields", order + `,"amount_paid":499,"status":"paid"}`},
	} {
		b.Run(bc.name, func(b *testing.B) {
			data, events := []byte(bc.text), make([]grants.Event, 0, 1)
			b.ReportAllocs()
			for b.Loop() {
				grants.AppendMessage(events, "purchase", data)
			}
		})
	}
}
