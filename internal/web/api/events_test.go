package api_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func (r *rig) streamed() uint64 {
	stream, err := r.JS.Stream(r.t.Context(), r.Namespace.Stream())
	require.NoError(r.t, err)
	return stream.CachedInfo().State.Msgs
}

func TestEventsGetTheSameAnswerOnEveryRetry(t *testing.T) {
	r := newRig(t, 1)
	for _, step := range []struct {
		event   string
		status  int
		members string
	}{
		{purchase("A", "ada", 100, 1), 200, `{"outcome":"granted","items":[{"item_id":1,"quantity":2},{"item_id":10,"quantity":500}]}`},
		{purchase("A", "bob", 100, 1), 409, `{"code":"conflict","items":null}`},
		{purchase("A", "ada", 100, 2), 409, `{"code":"conflict"}`},
		{`{"type":"refund","order_id":"A","uid":"bob"}`, 409, `{"code":"conflict"}`},
		{purchase("B", "ada", 11, 3), 200, `{"outcome":"refused","reason":"limit_reached","items":[{"item_id":11,"quantity":3}]}`},
		{purchase("C", "ada", 77, 1), 202, `{"outcome":"parked","reason":"unknown_item"}`},
		{`{"type":"purchase","order_id":"E","uid":"ada","item_id":10,"amount":500}`, 202, `{"outcome":"parked","reason":"ambiguous"}`},
		{purchase(strings.Repeat("/", 512), "eve", 10, 1), 200, `{"outcome":"granted"}`},
		{`{"type":"checkin","id":"F","uid":"eve","item_id":10}`, 200, `{"outcome":"granted"}`},
		{refund("F"), 409, `{"code":"conflict"}`},
		{`{"type":"purchase","order_id":"F","uid":"eve","sku":"x"}`, 200, `{"reason":"refunded","items":[{"item_id":0,"sku":"x","quantity":1}]}`},
		{refund("D"), 200, `{"outcome":"revoked","items":[]}`},
		{purchase("D", "ada", 10, 1), 200, `{"outcome":"refused","reason":"refunded"}`},
		{"{\n\"type\": \"registration\",\n\"userId\": 90071992547409931\n}", 200, `{"outcome":"granted","uid":"90071992547409931"}`},
		{`{"type":"like","message_id":9,"author_uid":"ada","liker_uid":"bob"}`, 200, `{"outcome":"counted","likes":1}`},
		{`{"type":"like","message_id":9,"author_uid":"bob","liker_uid":"eve"}`, 409, `{"code":"conflict"}`},
		{`{"type":"like","message_id":9,"author_uid":"ada","like_count":11}`, 200, `{"outcome":"granted"}`},
		{`{"type":"campaign","campaign":"c","uid":"` + strings.Repeat("u", 128) + `","item_id":1,"deliver_at":"2999-01-01T00:00:00Z"}`, 202, `{"reason":"scheduled"}`},
		{`{"type":"quest","id":"q","uid":"ada","item_id":10}`, 202, `{"reason":"unknown_type"}`},
	} {
		before := r.streamed()
		first := r.want(event(step.event), step.status, step.members)
		require.Greater(t, r.streamed(), before)
		r.AwaitAcked()
		require.Equal(t, first.body, r.want(event(step.event), step.status, "").body)
		if step.status < 400 {
			r.want(call{line: "GET " + first.field("receipt")}, 200, step.members)
		}
	}

	r.want(use("ada", 10, 20, "k"), 200, "")
	r.want(event(`{"type":"refund","order_id":"A","uid":"ada"}`), 200,
		`{"outcome":"revoked","items":[{"item_id":1,"quantity":2,"spent":0},{"item_id":10,"quantity":480,"spent":20}]}`)

	_, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{Type: "purchase"}, action.Operator{Name: "test"})
	require.NoError(t, err)
	r.want(event(purchase("A", "bob", 100, 1)), 409, `{"code":"dismissed"}`)
	r.want(call{line: "GET /v1/receipts/purchase/C"}, 404, `{"code":"dismissed"}`)
	r.want(call{line: "GET /v1/receipts/purchase/never"}, 404, `{"code":"no_receipt"}`)
}

func TestAnOrderThatWasSettledUnderAStandInIDKeepsItsAnswer(t *testing.T) {
	r := newRig(t, 1)
	r.want(event(purchase("A", "ada", 10, 1)), 200, "")
	r.AwaitAcked()
	_, err := r.DB.Exec(t.Context(), `update grantworker.ledger set business_id = 'undefined'`)
	require.NoError(t, err)
	r.want(event(purchase("undefined", "ada", 10, 1)), 200, `{"outcome":"granted"}`)
	r.want(event(purchase("undefined", "bob", 10, 1)), 422, `{"code":"malformed"}`)
	r.want(event(refund("undefined")), 200, `{"outcome":"revoked"}`)
}

func TestMalformedEventsStayOffTheStream(t *testing.T) {
	r := newRig(t, 1)
	for _, body := range []string{
		`nonsense`, `[]`, `{}`, `{"type":"purchase","uid":1,"item_id":1}`, `{"type":"a.>","id":1,"uid":1,"item_id":1}`,
		`{"type":"purchase","order_id":"\u0000","uid":1,"item_id":1}`, purchase("A", "ada", 1, 0), refund("A") + "\n" + refund("B"),
		purchase("undefined", "ada", 1, 1), refund("null"),
	} {
		r.want(event(body), 422, `{"code":"malformed"}`)
	}
	r.want(event(""), 400, "")
	r.want(event(`{"padding":"`+strings.Repeat("x", 70_000)+`"}`), 413, "")
	require.Zero(t, r.streamed())
}

func TestAnyIDWorksInAPath(t *testing.T) {
	r := newRig(t, 1)
	for _, id := range []string{"a/b", "/", "//", "100%", "%2F", ".", "..", "a/../b", "two words", "a+b?c#d", "龍", "x.json"} {
		sent := r.want(event(purchase(id, id, 10, 2)), 200, "")
		require.Equal(t, sent.body, r.want(call{line: "GET " + sent.field("receipt")}, 200, "").body)
		segment := strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
		r.want(use(segment, 10, 1, segment), 200, `{"remaining":1}`)
		require.Equal(t, id, r.want(backpack(segment), 200, "").field("uid"))
	}
}

func TestAnEventIsAcceptedWhilePostgresHangs(t *testing.T) {
	r := newRig(t, 1, fleettest.Settings{"GRANT_DATABASE_TIMEOUT": "10m"})
	blocker, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	defer blocker.Rollback(t.Context())
	_, err = blocker.Exec(t.Context(), `lock grantworker.ledger`)
	require.NoError(t, err)
	r.try(event(purchase("A", "ada", 10, 1))).require(t, 202, `{"outcome":"pending"}`)
	require.NoError(t, blocker.Rollback(t.Context()))
	r.AwaitRows(`select idempotent from grantworker.user_backpack`, "10_3_A")
}

func TestOutages(t *testing.T) {
	dir := t.TempDir()
	postgres, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	nats, err := servers.StartNATS(t.Context(), servers.NATSOptions{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(nats.Stop)
	redis, err := servers.StartRedis(t.Context(), servers.RedisOptions{Dir: dir})
	require.NoError(t, err)
	t.Cleanup(redis.Stop)
	f := fleettest.On(t, postgres.URL(), nats.URL())
	require.NoError(t, f.Store.Migrate(t.Context(), nil))
	storetest.Apply(t, f.Store, "")
	r := startOn(t, f, 1, fleettest.Settings{"GRANT_REDIS_URL": redis.URL(), "GRANT_NATS_TIMEOUT": "1s"})
	r.buy("A", "ada", 10, 5)
	require.Equal(t, map[int64]int64{10: 5}, r.balances("ada", 0))

	redis.Stop()
	r.want(use("ada", 10, 1, "without Redis"), 200, `{"remaining":4}`)
	require.Equal(t, map[int64]int64{10: 4}, r.balances("ada", 0))

	postgres.Stop()
	accepted := r.try(event(purchase("B/1", "ada", 10, 1)))
	accepted.require(t, 202, `{"outcome":"pending","receipt":"/v1/receipts/purchase/B%2F1"}`)
	for _, c := range []call{use("ada", 10, 1, "without Postgres"), backpack("ada")} {
		failed := r.try(c)
		failed.require(t, 503, `{"code":"unavailable"}`)
		require.Equal(t, "1", failed.header.Get("Retry-After"))
		require.NotContains(t, failed.body, "127.0.0.1")
	}
	require.NoError(t, postgres.Start(t.Context()))
	fleettest.Await(t, func(t *assert.CollectT) {
		r.try(call{line: "GET " + accepted.header.Get("Location")}).require(t, 200, `{"outcome":"granted"}`)
	})
	r.want(use("ada", 10, 1, "without Postgres"), 200, `{"remaining":4}`)

	nats.Stop()
	r.try(event(purchase("C", "ada", 10, 1))).require(t, 503, `{"code":"unconfirmed"}`)
	r.want(call{line: "GET /v1/receipts/purchase/C"}, 404, "")
	require.NotContains(t, r.replicas[0].Log(), "shop-secret")
}

func TestAPostedEventGoesByTheDatabasesClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.want(event(purchase("A", "ada", 10, 5)), 200, `{"outcome":"granted"}`)
	r.want(event(refund("A")), 200, `{"outcome":"revoked"}`)
	r.AwaitAcked()
	// The lane would settle some of the events first, with the stream's time.
	_, err := r.JS.PauseConsumer(t.Context(), r.Namespace.Stream(), client.Live.Consumer(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	_, err = r.DB.Exec(t.Context(), `create or replace function grantworker.now() returns timestamptz language sql stable
		return statement_timestamp() + interval '2 days'`)
	require.NoError(t, err)

	r.operate(grants.Event{Type: grants.TypeReversal, ID: "A"})
	r.want(event(refund("A")), 409, `{"code":"conflict"}`) // It came after the reinstatement, so it may be a new one.
	r.want(event(purchase("B", "ada", 10, 1)), 200, `{"outcome":"granted"}`)
	require.Equal(t, []string{"true"}, r.Rows(`select received_at = settled_at from grantworker.receipts where business_id = 'B'`))
}
