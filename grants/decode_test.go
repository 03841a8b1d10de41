package grants_test

import (
	"encoding/json"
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
		{"purchase", `[{}]`, "does not begin with {"},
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
		{"refund", `{"order_id":"A","amount":5}`, "always covers the whole order"},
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

func TestABadLineSpoilsOnlyItself(t *testing.T) {
	events := grants.AppendMessage(nil, "registration", []byte("{\"uid\":1}\r\n\r\n{\"uid\":\n{\"uid\":\"042\"}\n"))
	require.Len(t, events, 3)
	require.Equal(t, []string{"1", "", "042"}, []string{events[0].UID, events[1].UID, events[2].UID})
	require.Empty(t, events[0].Flaw+events[2].Flaw)
	require.Equal(t, `{"uid":`, string(events[1].Payload))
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
	var got []grants.Result
	for _, m := range grants.Results([]grants.Event{order, order, order, refund, order}, []grants.Verdict{
		{Outcome: grants.Granted, Boundary: b, UID: "玩家", Items: lines},
		{Outcome: grants.Duplicate, Boundary: b},
		{Outcome: grants.Refused, Reason: grants.SoldOut, Boundary: b, UID: "7", Items: lines},
		{Outcome: grants.Revoked, Boundary: b, UID: "7", Items: lines, Spent: []int64{3}},
		{Outcome: grants.Parked, Reason: grants.Conflict, Detail: "it is\n\"taken\"", Boundary: b},
	}, at) {
		got = append(got, parseResultMessage(t, m)...)
	}
	require.Len(t, got, 4)
	require.Regexp(t, `^3_A"1_parked_conflict_[0-9a-f]{32}$`, got[3].ID)
	items := []grants.ResultItem{{ItemID: 1, Quantity: 2}}
	want := []grants.Result{
		{ID: `3_A"1_granted`, Outcome: grants.Granted, UID: "玩家", Items: items},
		{ID: `3_A"1_refused`, Outcome: grants.Refused, Reason: grants.SoldOut, UID: "7", Items: items},
		{ID: `3_A"1_revoked`, Outcome: grants.Revoked, UID: "7", Items: []grants.ResultItem{{ItemID: 1, Quantity: 2, Spent: 3}}},
		{ID: got[3].ID, Outcome: grants.Parked, Reason: grants.Conflict, Detail: "it is\n\"taken\"", Items: []grants.ResultItem{}},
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
	f.Fuzz(func(t *testing.T, typ, data string) {
		events := grants.AppendMessage(nil, typ, []byte(data))
		require.True(t, len(events) >= 1 && len(events) <= grants.MaxMessageEvents)
		for _, e := range events {
			stored := strings.Join([]string{e.Type, e.SourceName(), e.BusinessID(), e.UID, e.Flaw}, " ")
			require.True(t, utf8.ValidString(stored) && !strings.Contains(stored, "\x00") && len(stored) < 2500, "%q", stored)
			parseResultMessage(t, grants.Results([]grants.Event{e}, []grants.Verdict{{Outcome: grants.Parked, UID: e.UID, Detail: e.Flaw}}, time.Time{})[0])
			if e.Flaw == "" {
				again := grants.Decode(e.Type, e.AppendJSON(nil))
				require.Empty(t, again.Flaw)
				require.Equal(t, e.Digest(), again.Digest())
				require.Equal(t, e.Name, again.Name)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	data := []byte(`{"type":"purchase","order_id":"A1001","uid":20001,"item_id":1,"quantity":2}`)
	events := make([]grants.Event, 0, 1)
	b.ReportAllocs()
	for b.Loop() {
		grants.AppendMessage(events, "purchase", data)
	}
}
