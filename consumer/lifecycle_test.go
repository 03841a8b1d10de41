package consumer_test

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

const (
	receiptCounts = `select concat_ws(' ', outcome, reason, count(*)) from grantworker.receipts group by outcome, reason order by 1`
	parkedCounts  = `select reason || ' ' || count(*) from grantworker.parked_events group by reason order by 1`
	rowCount      = `select count(*) from grantworker.user_backpack`
)

func saleOf(stock int) string {
	return fmt.Sprintf("items: [{id: 1, name: Card, kind: consumable}, {id: 5, name: Lantern, kind: consumable, stock: %d}]", stock)
}

// results waits for the outbox to empty, and returns the stream's results by id.
func results(t *testing.T, f *fleettest.Fleet) map[string]grants.Result {
	t.Helper()
	f.AwaitRows(`select count(*) from grantworker.outbox`, "0")
	stream, err := f.JS.Stream(t.Context(), f.Namespace.ResultStream())
	require.NoError(t, err)
	all := map[string]grants.Result{}
	for state, seq := stream.CachedInfo().State, uint64(1); seq <= state.LastSeq; seq++ {
		msg, err := stream.GetMsg(t.Context(), seq)
		require.NoError(t, err)
		var body struct {
			Results []grants.Result `json:"results"`
		}
		require.NoError(t, json.Unmarshal(msg.Data, &body))
		for _, r := range body.Results {
			require.Equal(t, f.Namespace.ResultSubject(r.Outcome, r.Source), msg.Subject)
			all[r.ID] = r
		}
	}
	return all
}

func countOutcomes(all map[string]grants.Result) map[string]int {
	counts := map[string]int{}
	for _, r := range all {
		counts[strings.TrimSpace(string(r.Outcome)+" "+string(r.Reason))]++
	}
	return counts
}

// packed joins events into messages of so many lines.
func packed(events []event, lines int) []event {
	var messages []event
	for i, e := range events {
		if i%lines == 0 {
			messages = append(messages, e)
		} else {
			messages[len(messages)-1].body += "\n" + e.body
		}
	}
	return messages
}

func purchases(prefix string, n, item int) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = purchase(fmt.Sprint(prefix, i), i, item)
	}
	return events
}

func TestAFlashSaleSellsExactlyItsStockAndCanBeRestocked(t *testing.T) {
	withAndWithoutRedis(t, saleOf(4000), func(t *testing.T, f *fleettest.Fleet) {
		buyers := packed(purchases("o", 20_000, 5), 200)
		backlog(f, append(thrice(buyers[:24]), buyers[24:]...)) // copies of those who are in time
		for range 3 {
			f.Launch(fleettest.Settings{"GRANT_BATCH_SIZE": "200", "GRANT_DATABASE_TIMEOUT": "1m"})
		}
		f.AwaitAcked()
		require.Equal(t, []string{"granted 4000", "refused sold_out 16000"}, f.Rows(receiptCounts))

		storetest.Apply(t, f.Store, saleOf(4050))
		publish(f, thrice(purchases("later", 100, 5)))
		f.AwaitAcked()
		require.Equal(t, []string{"4050"}, f.Rows(rowCount))
		require.Equal(t, map[string]int{"granted": 4050, "refused sold_out": 16_050}, countOutcomes(results(t, f)))
	})
}

func TestARefundLeavesNothingWheneverItComes(t *testing.T) {
	var events []event
	for i, e := range purchases("o", 400, 5) {
		events = append(events, e)
		if i%2 == 0 {
			events = append(events, event{"refund", fmt.Sprintf(`{"order_id":"o%d"}`, i)})
		}
	}
	withAndWithoutRedis(t, saleOf(400), func(t *testing.T, f *fleettest.Fleet) {
		backlog(f, thrice(events))
		startThree(f)
		f.AwaitAcked()

		require.Equal(t, []string{"200 to odd users"}, f.Rows(`
			select sum(remaining) || ' to ' || case when bool_and(uid::int % 2 = 1) then 'odd users' end
			from grantworker.user_backpack where remaining > 0`))
		require.Equal(t, []string{"200"}, f.Rows(`select granted from grantworker.item_config where id = 5`))
		counts := countOutcomes(results(t, f))
		require.Equal(t, 200, counts["revoked"])
		require.Equal(t, 400, counts["granted"]+counts["refused refunded"])
		require.Positive(t, counts["refused refunded"], "some refunds should have come first")
	})
}

func TestARefundReportsWhatWasSpent(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start()
	f.Publish(client.Live, "checkin", `{"id":"monday","uid":7,"item_id":10,"quantity":5}`)
	f.AwaitAcked()
	spent := must(f.Store.Answer(t.Context(), decide.Request{Caller: "game", Key: "k", UID: "7", Use: grants.Line{ItemID: 10, Quantity: 2}}))
	require.Empty(t, spent.Denial)
	f.Publish(client.Live, "refund", `{"source":"checkin","id":"monday"}`)
	f.AwaitAcked()

	got := results(t, f)["100_monday_revoked"]
	require.WithinDuration(t, time.Now(), got.SettledAt, time.Hour)
	require.Equal(t, grants.Result{
		ID: "100_monday_revoked", Source: "checkin", BusinessID: "monday", UID: "7", Revision: 2, Outcome: grants.Revoked,
		SettledAt: got.SettledAt, Items: []grants.ResultItem{{ItemID: 10, Quantity: 3, Spent: 2}},
	}, got)
}

func TestCampaignsAndDeclaredSourcesGrantOnce(t *testing.T) {
	var events []event
	for i := range 100 {
		events = append(events,
			event{"campaign", fmt.Sprintf(`{"campaign":"c%d","uid":%d,"item_id":1}`, i%2, i/2)},
			event{"checkin", fmt.Sprintf(`{"id":%d,"uid":%[1]d,"item_id":%d}`, i, []int{10, 10, 10, 1}[i%4])})
	}
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		backlog(f, thrice(events))
		startThree(f)
		f.AwaitAcked()
		require.Equal(t, []string{"175"}, f.Rows(rowCount))
		require.Equal(t, map[string]int{"granted": 175, "parked unknown_item": 25}, countOutcomes(results(t, f)))
	})
}

func TestScheduledEventsSettleOnceAndNotEarlyOnOtherReplicas(t *testing.T) {
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		first := f.Start()
		at := time.Now().Add(2 * time.Second).Format(time.RFC3339Nano)
		var events []event
		for i := range 300 {
			events = append(events, event{"campaign", fmt.Sprintf(`{"campaign":"c","uid":%d,"item_id":1,"deliver_at":%q}`, i, at)})
		}
		publish(f, thrice(packed(events, 10)))
		f.Publish(client.Live, "purchase", `{"order_id":"gift","uid":1,"item_id":1,"deliver_at":"2999-01-01T00:00:00Z"}`,
			`{"order_id":"kept","uid":1,"item_id":1,"deliver_at":"2999-01-01T00:00:00Z"}`)
		f.AwaitAcked()
		first.Stop()

		startThree(f)
		f.Publish(client.Live, "refund", `{"order_id":"gift"}`)
		f.AwaitRows(receiptCounts, "granted 300", "refused refunded 1")
		require.Equal(t, []string{"scheduled 1"}, f.Rows(parkedCounts))
		require.Equal(t, 300, countOutcomes(results(t, f))["granted"])
		for _, r := range results(t, f) {
			require.False(t, r.Outcome == grants.Granted && r.SettledAt.Before(must(time.Parse(time.RFC3339, at))), "%s is early", r.ID)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func exec(t *testing.T, f *fleettest.Fleet, sql string) {
	t.Helper()
	_, err := f.DB.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func TestParkedEventsGoOnOnceTheCatalogKnowsThem(t *testing.T) {
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		startThree(f)
		publish(f, thrice(append(purchases("o", 100, 77), event{"quest", `{"id":"q","uid":1,"item_id":77}`})))
		f.AwaitAcked()
		require.Equal(t, []string{"unknown_item 100", "unknown_type 1"}, f.Rows(parkedCounts))

		catalog := strings.Replace(string(catalogfile.Example()), "items:\n", "items:\n  - {id: 77, name: New, kind: consumable}\n", 1)
		storetest.Apply(t, f.Store, strings.Replace(catalog, "sources:\n", "sources:\n  - {name: quest, number: 101, allowed_items: [77]}\n", 1))
		f.AwaitRows(receiptCounts, "granted 101")
		require.Empty(t, f.Rows(parkedCounts))
	})
}

func TestBadEventsAreParkedWholeWithTheirCause(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start(fleettest.Settings{"GRANT_LIVE_BATCHES": "1"})
	lines := []string{
		`{"order_id":"A","uid":1,"item_id":1}`,
		`{"order_id":"A","uid":2,"item_id":1}`,
		`{"order_id":"A","uid":1,"item_id":1,"quantity":3}`,
		"{\"order_id\":\"B\x00\xff",
		`{"order_id":"C\u0000","uid":1,"item_id":1}`,
		`{"type":"like","order_id":"D","uid":1,"item_id":1}`,
		`{"order_id":"E","uid":1,"item_id":999}`,
		`{"order_id":"F","uid":1,"item_id":1}`,
	}
	f.Publish(client.Live, "purchase", strings.Join(lines, "\r\n"), strings.Join(lines, "\n"), "")
	f.Publish(client.Live, "näme", `{}`)
	f.AwaitAcked()

	require.Equal(t, []string{"1_3_A 1 1 1", "1_3_F 1 1 1"}, f.Rows(backpackRows))
	require.Equal(t, []string{
		`conflict: purchase "A" belongs to user "1", but this event names user "2"`,
		`conflict: purchase "A" was settled as 1 of item 1, but this event asks for 3 of item 1`,
		`malformed: the event is not a JSON object: invalid character '\x00' in string (expecting non-control character) at byte 15`,
		`malformed: order_id "C\x00" holds a control character`,
		`malformed: type is "like", but the event was sent as "purchase"`,
		`unknown_item: the catalog has no item 999`,
		`malformed: the event is not a JSON object: it does not begin with {`,
		`malformed: type "näme" must be at most 64 of the letters a to z and A to Z, digits, - and _`,
	}, f.Rows(`select reason || ': ' || detail collate "C" from grantworker.parked_events order by id`))
	require.Equal(t, []string{fmt.Sprintf(`\x%x`, lines[3])}, f.Rows(`select payload from grantworker.parked_events where detail like '%byte 15'`))
	require.Len(t, results(t, f), 2+8)
}

func TestResultsLeftByADeadReplicaAreRelayedByAnother(t *testing.T) {
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		// A store with no relay stands for a replica that died right after its commits.
		for _, e := range purchases("o", 50, 1) {
			_, err := f.Store.Settle(t.Context(), []grants.Event{grants.Decode(e.typ, []byte(e.body))})
			require.NoError(t, err)
		}
		startThree(f)
		require.Equal(t, map[string]int{"granted": 50}, countOutcomes(results(t, f)))
	})
}

func TestResultsStayInTheOutboxUntilTheStreamConfirmsThem(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	config := jetstream.StreamConfig{
		Name: f.Namespace.ResultStream(), Subjects: []string{f.Namespace.ResultSubject("*", "*")}, MaxBytes: 10, Discard: jetstream.DiscardNew,
	}
	must(f.JS.CreateStream(t.Context(), config))
	r := f.Start()
	publish(f, purchases("o", 1, 1))
	f.AwaitAcked()
	fleettest.Await(t, func(t *assert.CollectT) { require.Contains(t, r.Log(), "publish results") })
	require.Equal(t, []string{"1"}, f.Rows(`select count(*) from grantworker.outbox`))

	config.MaxBytes = -1
	must(f.JS.UpdateStream(t.Context(), config))
	require.Len(t, results(t, f), 1)
}

func TestTheBulkCeilingHoldsBackOnlyTheBulkLane(t *testing.T) {
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		r := f.Start(fleettest.Settings{"GRANT_BULK_RATE": "1"})
		f.Publish(client.Bulk, "purchase", packed(purchases("bulk", 1000, 1), 1000)[0].body)
		publish(f, purchases("live", 100, 1))
		f.AwaitRows(rowCount, "100")
		require.Equal(t, 1, f.Unacked(client.Bulk))

		r.Stop()
		f.Start(fleettest.Settings{"GRANT_BULK_RATE": "5000"})
		f.AwaitRows(rowCount, "1100")
	})
}
