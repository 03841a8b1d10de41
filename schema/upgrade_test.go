package schema_test

import (
	"encoding/json/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/web/api"
)

func TestUpgrade(t *testing.T) {
	t.Parallel()
	s, released := restore(t, durableDatabase(t))
	require.Contains(t, s.run("grantworker migrate"), "Upgrading the schema: copying grants: 0%")
	require.Equal(t, released.Rows, s.keptRows())
	s.run("grantworker audit")
	s.withIdleWorker(func() {
		s.readsAsBefore(released)
		s.keysAnswerAsBefore(released)
	})
	require.Equal(t, released.Rows, s.keptRows())

	s.unfinishedWorkGoesOn()
	s.marksFindEverything()
	s.repeatsGrantNothing()
	s.parkedEventsGoOn()
	s.oldRefundsAreReversedOnce()
	s.replaysUndoNoReinstatement()
	s.oldOrdersChange()
	s.run("grantworker audit")
}

// durableDatabase starts a server of its own, since the shared one would fail an audit.
func durableDatabase(t *testing.T) string {
	postgres, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	return postgres.URL()
}

func parseHistory(t *testing.T, c call) (page api.History) {
	require.Equal(t, http.StatusOK, c.Status, c.Answer)
	require.NoError(t, json.Unmarshal([]byte(c.Answer), &page))
	return page
}

// saysAtLeast lets an answer gain fields, and nothing else.
func (s *site) saysAtLeast(then, now, path string) {
	var before, after map[string]any
	require.NoError(s.t, json.Unmarshal([]byte(then), &before))
	require.NoError(s.t, json.Unmarshal([]byte(now), &after))
	assert.Subset(s.t, after, before, path)
}

func (s *site) readsAsBefore(released answers) {
	for _, then := range released.Reads {
		if strings.HasPrefix(then.Path, "receipts/refund_reversal/") {
			continue // The release took that for a source.
		}
		now := s.send(then)
		assert.Equal(s.t, then.Status, now.Status, then.Path)
		s.saysAtLeast(then.Answer, now.Answer, then.Path)
	}
	for _, then := range released.Histories {
		path, _, _ := strings.Cut(then.Path, "?")
		page := parseHistory(s.t, s.get(path+"?limit=3"))
		entries := page.Entries
		for page.Next != "" {
			page = parseHistory(s.t, s.get(path+"?limit=3&cursor="+url.QueryEscape(page.Next)))
			entries = append(entries, page.Entries...)
		}
		// Entries of the same instant may have changed places.
		assert.ElementsMatch(s.t, parseHistory(s.t, then).Entries, entries, path)
		assert.True(s.t, slices.IsSortedFunc(entries, func(a, b api.HistoryEntry) int { return b.At.Compare(a.At) }), path)
	}
	assert.Contains(s.t, s.get("users/1/history?cursor="+released.Cursor).Answer, "cursor is not the next of an earlier page")
}

func (s *site) keysAnswerAsBefore(released answers) {
	for _, first := range released.Keyed {
		repeat := s.send(first)
		assert.True(s.t, repeat.Replayed, first.Key)
		assert.Equal(s.t, first.Status, repeat.Status, first.Key)
		s.saysAtLeast(strings.Replace(first.Answer, "a badge or", "a badge, a pass or", 1), repeat.Answer, first.Key)

		otherUser, otherBody := first, first
		otherUser.Path = strings.Replace(first.Path, "users/", "users/other-", 1)
		if otherBody.Body = `{"quantity":77}`; strings.HasSuffix(first.Path, "/name") {
			otherBody.Body = `{"name":"other"}`
		}
		assert.Contains(s.t, s.send(otherUser).Answer, "key_reused", first.Key)
		assert.Contains(s.t, s.send(otherBody).Answer, "key_reused", first.Key)
	}
}

// awaitResults waits until the results since the given time are the wanted ones, in any order.
func (s *site) awaitResults(since time.Time, want ...string) {
	s.t.Helper()
	s.AwaitRows(`select count(*) from grantworker.parked_events where due_at < now() or rules_version < (select rules_version from grantworker.rules)`, "0")
	s.AwaitAcked()
	s.AwaitRows(`select count(*) from grantworker.outbox`, "0")
	results, err := s.JS.CreateConsumer(s.t.Context(), s.Namespace.ResultStream(),
		jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since})
	require.NoError(s.t, err)
	var got []string
	for range results.CachedInfo().NumPending {
		message, err := results.Next()
		require.NoError(s.t, err)
		var body map[string][]grants.Result
		require.NoError(s.t, json.Unmarshal(message.Data(), &body))
		for _, r := range body["results"] {
			got = append(got, r.BusinessID+" "+string(r.Outcome))
		}
	}
	assert.ElementsMatch(s.t, want, got)
}

// rowsOf lists the backpack rows that match, with what remains and what was revoked of each.
func (s *site) rowsOf(where string) []string {
	return s.Rows(`select concat_ws(' ', idempotent, remaining, revoked_quantity) from grantworker.user_backpack where ` + where + ` order by idempotent`)
}

func (s *site) unfinishedWorkGoesOn() {
	since := time.Now()
	s.startWorker()
	s.awaitResults(since,
		"L2 revoked", "D-CORRECTED granted", // from the outbox
		"P-DUE granted", "P-RESUMED granted", // from the parked events
		"U-DELIVERED granted", "R-WAITS refused", "M3 granted", "spring:60 granted") // from the stream
	assert.Equal(s.t, []string{"10_4_spring:60 5 0", "11_3_U-DELIVERED 1 0", "14_3_P-RESUMED 1 0", "1_3_P-DUE 1 0"}, s.rowsOf(`uid in ('40', '60')`))
}

func (s *site) repeatsGrantNothing() {
	before, since := s.keptRows(), time.Now()
	s.replayShuffled()
	s.run("publisher replay --wait")
	s.settle(`{"type":"purchase","order_id":"T1","uid":9,"item_id":10}`, // which the stream no longer holds
		`{"type":"purchase","order_id":"OLD1","uid":50,"item_id":100}`, `{"type":"registration","uid":50}`)
	s.run("grantworker import -", lastExport)
	s.awaitResults(since)
	assert.Equal(s.t, before, s.keptRows())
}

func (s *site) parkedEventsGoOn() {
	since := time.Now()
	s.run("grantworker resume --item 13")
	s.run("grantworker catalog apply -",
		strings.Replace(lastCatalog, "sources: [", "sources: [{name: quest, number: 101, allowed_items: [10]}, ", 1),
		"  - {id: 15, name: Drum, kind: consumable}")
	s.run("grantworker parked retry "+s.Rows(`select id from grantworker.parked_events where reason = 'conflict'`)[0]+" --payload -",
		`{"type":"purchase","order_id":"ONE-MORE","uid":40,"item_id":10}`)
	// The discarded order would now be granted, if it were not remembered.
	s.settle(`{"type":"purchase","order_id":"D-DISCARDED","uid":41,"item_id":15}`)
	s.awaitResults(since, "P-PAUSED granted", "P-UNKNOWN granted", "Q1 granted", "ONE-MORE granted")
	assert.Equal(s.t, []string{"malformed", "scheduled"}, s.Rows(`select reason from grantworker.parked_events order by 1`))
}

func (s *site) oldOrdersChange() {
	since := time.Now()
	s.settle(
		`{"type":"refund","order_id":"MANY"}`,
		`{"type":"refund","order_id":"OLD2"}`,
		`{"type":"refund","order_id":"W1"}`,
		`{"type":"refund","order_id":"SOLD"}`,
		`{"type":"refund","order_id":"P-LATER"}`,
		`{"type":"purchase","order_id":"R-NAMED","uid":20,"item_id":10}`,
		`{"type":"purchase","order_id":"PACK","uid":1,"item_id":100,"quantity":2}`,
		`{"type":"purchase","order_id":"TWIN1","uid":3,"item_id":10}`,
		`{"type":"purchase","order_id":"THIRD-LANTERN","uid":2,"item_id":11}`)
	s.run("grantworker revoke --campaign spring --reason over --yes")
	s.awaitResults(since, "MANY revoked", "OLD2 revoked", "W1 revoked", "SOLD revoked", "P-LATER revoked", "P-LATER refused", "R-NAMED refused",
		"PACK parked", "TWIN1 parked", "THIRD-LANTERN refused", "spring:30 revoked", "spring:31 revoked", "spring:60 revoked")
	assert.Equal(s.t, []string{
		"10_3_MANY 0 30", "10_3_OLD2 0 20", "10_3_W1 0 7", "10_4_spring:30 0 0", "10_4_spring:31 0 5", "10_4_spring:60 0 5",
		"11_3_MANY 0 1", "1_3_MANY 0 1", "1_3_OLD2 0 1", "1_3_W1 0 1",
	}, s.rowsOf(`business_id ~ '^(MANY|OLD2|W1|spring)'`))

	// Two imports took 60 of the gems and the API 15. The file now says 70.
	s.run("grantworker import -", strings.Replace(lastExport, "100,40", "100,30", 1),
		"14_3_OLD1,50,14,2,2,2025-03-08T10:00:00Z", "14_3_R-PART,20,14,2,1,2025-03-08T10:00:00Z")
	spent := s.send(call{Caller: "shop", Method: http.MethodPost, Path: "users/50/items/10/use", Key: "imported", Body: `{"quantity":1}`})
	assert.Contains(s.t, spent.Answer, `"remaining":14`)
	assert.Equal(s.t, []string{
		"10_3_OLD1 14 0", "10_3_R-PART 0 400", "13_3_OLD1 1 0", "14_3_OLD1 2 0", "14_3_R-PART 0 1", "1_3_OLD1 3 0", "1_3_R-PART 0 2",
	}, s.rowsOf(`business_id in ('OLD1', 'R-PART')`))
}
