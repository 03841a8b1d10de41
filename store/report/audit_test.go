package report_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// history has an event of each sort, with ids that end in the same text.
const history = `{"type":"registration","uid":"ada#","name":"ada#"}
{"type":"purchase","order_id":"A#","uid":"ada#","items":[{"item_id":100},{"item_id":11,"quantity":2}]}
{"type":"purchase","order_id":"capped#","uid":"ada#","item_id":11}
{"type":"purchase","order_id":"B#","uid":"bob#","items":[{"item_id":10,"quantity":5},{"item_id":11}]}
{"type":"refund","order_id":"B#"}
{"type":"refund","order_id":"early#"}
{"type":"like","message_id":"m#","author_uid":"ada#","liker_uid":"bob#"}
{"type":"like","message_id":"hit#","author_uid":"ada#","like_count":11}
{"type":"purchase","order_id":"bad#"}`

// live settles the history, and then spends and renames.
func live(t *testing.T, s *store.Store, suffix string) {
	storetest.Settle(t, s, strings.Split(strings.ReplaceAll(history, "#", suffix), "\n")...)
	name, err := decide.NewUserName("ada"+suffix, "Ada L"+suffix)
	assert.NoError(t, err)
	for key, r := range map[string]decide.Request{
		"gems": {Use: grants.Line{ItemID: 10, Quantity: 30}}, "denied": {Use: grants.Line{ItemID: 10, Quantity: 501}}, "name": {Rename: name},
	} {
		r.Caller, r.Key, r.UID = "game", key+suffix, name.UID
		_, err := s.Answer(t.Context(), r)
		assert.NoError(t, err)
	}
}

func TestEachCorruptionIsNamed(t *testing.T) {
	t.Parallel()
	const gems = `business_id = 'A' and item_id = 10`
	type want = map[string]string
	for name, c := range map[string]struct {
		sql  string
		want want
	}{
		"none":            {`insert into worn_badges values ('ada', 2)`, want{}},
		"row deleted":     {`delete from ledger where ` + gems, want{"row_missing": "3_A: 2 of 3 lines for user ada", "spend_without_row": "3_A: user ada drew 30 of item 10"}},
		"receipt deleted": {`delete from ledger where business_id = 'A' and line = 0`, want{"receipt_missing": "3_A: 2 lines for user ada"}},
		"row added": {`insert into ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining) values (3, 'hit', 1, 'ada', now(), 10, 1, 1)`,
			want{"receipt_missing": "3_hit"}},
		"row added to an order": {`insert into ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining) values (2, 'hit', 1, 'ada', now(), 10, 1, 1)`,
			want{"row_differs": "2_hit: 2 lines, but the receipt knows of 1"}},
		"other user":     {`update ledger set uid = 'eve' where business_id = 'A' and line = 0`, want{"row_differs": "3_A: lines for user ada and for user eve"}},
		"other quantity": {`update ledger set quantity = 501 where ` + gems, want{"balance": "10_3_A: quantity 501, remaining 470"}},
		"other item":     {`update ledger set item_id = 10 where business_id = 'A' and line = 0`, want{"doubled": "backpack row 10_3_A: 2 times", "balance": "10_3_A: quantity 2,"}},
		"refund undone": {`update ledger set remaining = 5, past_at = null, revoked = null where business_id = 'B' and line = 0`,
			want{"refund_incomplete": "3_B: user bob, remaining 5", "balance": "10_3_B"}},
		"revoked without a refund": {`update ledger set remaining = 0, past_at = settled_at, revoked = 470 where ` + gems,
			want{"balance": "10_3_A"}},
		"refund forgotten":         {`update ledger set refunded_at = null where business_id = 'B'`, want{"revoked_unasked": "3_B: user bob, revoked 6", "receipt_outcome": "3_B: granted"}},
		"granted nothing":          {`update ledger set reason = null where business_id = 'capped'`, want{"receipt_outcome": "3_capped: granted"}},
		"refused with items":       {`update ledger set reason = 'sold_out' where business_id = 'A' and line = 0`, want{"receipt_outcome": "3_A: refused"}},
		"revoked and not refunded": {`update ledger set refunded_at = null where business_id = 'early'`, want{"receipt_outcome": "3_early: granted"}},
		"row doubled": {copyLines(gems), want{
			"doubled": "backpack row 10_3_A: 2 times", "guard_missing": "ledger: unique (business_id, line, source)", "row_differs": "3_A: 4 lines"}},
		"receipt doubled": {copyLines(`business_id = 'capped'`), want{
			"doubled": "line 0 of 3_capped: 2 times", "guard_missing": "ledger: unique (business_id, line, source)", "row_differs": "3_capped: 2 lines"}},
		"negative": {`alter table ledger drop constraint within_quantity; update ledger set remaining = -1 where ` + gems,
			want{"negative": "remaining -1", "guard_missing": "check within_quantity"}},
		"unrecorded spend":      {`delete from ledger where business_id = 'game:gems'`, want{"balance": "remaining 470, revoked 0, spent 0"}},
		"spend that took none":  {`update ledger set remaining = 500 where ` + gems, want{"balance": "remaining 500, revoked 0, spent 30"}},
		"spend of another user": {`update ledger set uid = 'eve' where business_id = 'game:gems'`, want{"spend_without_row": "user eve drew 30", "balance": "10_3_A"}},
		"item deleted":          {`delete from item_config where id = 10`, want{"unknown_item": "item 10: 2 rows"}},
		"stock miscounted":      {`update item_config set granted = 1 where id = 11`, want{"stock_count": "item 11: 2 out of a stock of 10000, and counted as 1"}},
		"oversold":              {`update item_config set stock = 1, granted = 1 where id = 11`, want{"oversold": "item 11: 2 out of a stock of 1,"}},
		"over a cap":            {`update item_config set max_per_user = 1 where id = 11`, want{"over_cap": "user ada, item 11: holds 2"}},
		"badge twice": {`update ledger set quantity = 2, remaining = 2 where item_id = 2`,
			want{"over_cap": "user ada, item 2: holds 2"}},
		"parked miscounted": {`delete from parked_counts`, want{"parked_count": "malformed: counted as 0, with 1 events"}},
		"holding deleted":   {`delete from holdings where item_id = 2`, want{"holding_count": "holds 1, and is counted as 0"}},
		"holding invented":  {`insert into holdings values (2, 1, 1, 'eve')`, want{"holding_count": "user eve"}},
		"badge not held":    {`insert into worn_badges values ('bob', 2), ('ada', 11)`, want{"badge_not_held": "user ada, item 11; user bob, item 2"}},
		"like deleted":      {`delete from likes`, want{"like_count": "message m: counted as 1, with 0 likes"}},
		"message deleted":   {`delete from messages`, want{"like_count": "message m: counted as 0, with 1 likes"}},
		"index invalid": {`update pg_index set indisvalid = false where indexrelid = 'likes_pkey'::regclass`,
			want{"guard_missing": "likes: unique"}},
		"index partial": {`alter table users drop constraint users_name_key_key; create unique index on users (name_key) where uid > 'b'`,
			want{"guard_missing": "users: unique (name_key)"}},
		"index rebuilt": {`alter table likes drop constraint likes_pkey; create unique index on likes (liker_uid, message_id)`, want{}},
		"unlogged":      {`alter table ledger set unlogged`, want{"not_durable": "the table ledger is unlogged"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, "")
			live(t, r.Store, "")
			r.Exec("set local search_path = grantworker; " + c.sql)
			got := r.Audit()
			delete(got, "flow_count") // Most changes to a backpack row also set it apart from the figures.
			require.Len(t, got, len(c.want), "%v", got)
			for check, example := range c.want {
				require.Contains(t, got[check], example, "%v", got)
			}
		})
	}
}

const tradeCatalog = `
timezone: Asia/Shanghai
items:
  - {id: 10, name: Gem, kind: consumable}
  - {id: 20, name: VIP, kind: pass, lasts: 30d}
  - {id: 22, name: Boost, kind: consumable, lasts: 1d, stock: 50}
  - {id: 30, name: Sword, kind: consumable, max_per_user: 1, price: [{item_id: 10, quantity: 300}]}
  - {id: 101, name: Pack, kind: bundle, max_per_user: 2, per: week, stock: 9, contains: [{item_id: 10, quantity: 800}, {item_id: 22}]}`

// trade leaves a sound ledger with partial refunds, a reversal, ends, passes, periods, exchanges and a take.
func trade(t *testing.T, r *storetest.Rig) {
	storetest.Settle(t, r.Store,
		`{"type":"purchase","order_id":"A","uid":"ada","item_id":101,"quantity":2}`,
		`{"type":"purchase","order_id":"B","uid":"ada","item_id":10,"quantity":5000}`,
		`{"type":"purchase","order_id":"V1","uid":"ada","item_id":20,"quantity":2}`,
		`{"type":"purchase","order_id":"V2","uid":"ada","item_id":20}`,
		`{"type":"purchase","order_id":"V3","uid":"ada","item_id":20}`)
	storetest.Spend(t, r.Store, "ada", 10, 1000)
	for _, key := range []string{"undone", "kept"} {
		answer, err := r.Answer(t.Context(), decide.Request{Caller: "game", Key: key, UID: "ada", Buy: &decide.Buy{ItemID: 30, Quantity: 1}})
		require.NoError(t, err)
		require.Empty(t, answer.Denial)
		if key == "undone" {
			_, err = admin.Revoke(t.Context(), r.Store, admin.Revocation{Source: "exchange", OrderID: "game:undone", By: operator})
			require.NoError(t, err)
		}
	}
	r.SetTime(time.Now().Add(8 * 24 * time.Hour))
	require.Equal(t, []string{"partly_revoked", "partly_revoked", "partly_revoked", "revoked", "reinstated", "granted"}, storetest.Settle(t, r.Store,
		`{"type":"refund","order_id":"A","refund_id":"R1","item_id":101}`,
		`{"type":"refund","order_id":"B","refund_id":"R1","item_id":10,"quantity":200}`,
		`{"type":"refund","order_id":"V1","refund_id":"R1","item_id":20}`,
		`{"type":"refund","order_id":"V2"}`, `{"type":"refund_reversal","order_id":"V2"}`,
		`{"type":"purchase","order_id":"C","uid":"ada","item_id":101}`))
	_, err := admin.Adjust(t.Context(), r.Store, admin.Adjustment{ID: "T", UID: "ada", ItemID: 10, Quantity: 7, Takes: true, By: operator})
	require.NoError(t, err)
}

var operator = action.Operator{Name: "bo", Note: "testing"}

func TestEachCorruptionOfATradeIsNamed(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, tradeCatalog)
	trade(t, r)
	require.Empty(t, r.Audit())
	r.Exec(`set local search_path = grantworker; create table public.ledger_was as table ledger; create table public.holdings_was as table holdings`)
	const b, boost = `business_id = 'B' and line = 0`, `business_id = 'A' and item_id = 22`
	for sql, want := range map[string]map[string]string{
		`update ledger set refunded = 300 where ` + b:                                      {"refund_incomplete": "3_B"},
		`update ledger set refunded = 3 where ` + boost:                                    {"revoked_unasked": "3_A"},
		`update ledger set partly = false where ` + b:                                      {"refund_incomplete": "3_B"},
		`update ledger set partly = true where business_id = 'V3'`:                         {"receipt_outcome": "3_V3: partly"},
		`update ledger set revoked = 199, refunded = 199 where ` + b:                       {"balance": "10_3_B"},
		`update ledger set act = 'refund' where act = 'reversal'`:                          {"doubled": "refund '' of 3_V2", "receipt_outcome": "3_V2"},
		`update ledger set expired = null where ` + boost:                                  {"balance": "22_3_A"},
		`update ledger set quantity = 1 where purpose = 'expiry'`:                          {"balance": "expired 2"},
		`update ledger set purpose = 'use' where purpose = 'take'`:                         {"balance": "10_3_B"},
		`update ledger set ends_at = ends_at + '1 day' where business_id = 'V2'`:           {"pass_broken": "3_V2"},
		`update ledger set pass_time = pass_time * 2 where business_id = 'V3'`:             {"pass_broken": "3_V3"},
		`update ledger set counts_at = now() - interval '1 year' where business_id = 'C'`:  {"holding_count": "week Asia/Shanghai: holds 1, and is counted as 0"},
		`delete from holdings where item_id = 101`:                                         {"holding_count": "item 101"},
		`update ledger set bundles = '101:9' where business_id = 'C' and line = 0`:         {"holding_count": "holds 9", "oversold": "item 101: 10 out"},
		`update ledger set bundles = null where business_id = 'C'`:                         {"holding_count": "holds 0", "stock_count": "item 101"},
		`delete from ledger where business_id = 'game:kept' and source = 5`:                {"exchange_half": "game:kept", "holding_count": "item 30"},
		`update ledger set purpose = 'use' where business_id = 'game:kept' and source = 7`: {"exchange_half": "game:kept"},
		`update ledger set quantity = -301 where purpose = 'buy' and quantity < 0`:         {"exchange_half": "game:undone", "balance": "10_3_A"},
	} {
		r.Exec("set local search_path = grantworker; " + sql)
		got := r.Audit()
		delete(got, "flow_count") // The reports' figures disagree with many of these too.
		assert.Len(t, got, len(want), "%s: %v", sql, got)
		for check, example := range want {
			assert.Contains(t, got[check], example, sql)
		}
		r.Exec(`set local search_path = grantworker; delete from ledger; insert into ledger table public.ledger_was;
			delete from holdings; insert into holdings table public.holdings_was`)
	}
}

func copyLines(where string) string {
	const columns = `source, business_id, line, uid, settled_at, past_at, item_id, quantity, remaining, reason, asked`
	return `alter table ledger drop constraint ledger_pkey; insert into ledger (` + columns + `) select ` + columns + ` from ledger where ` + where
}

func TestExamplesAreBounded(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	r.Exec(`insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining)
		select 3, n, 1, 'ada', now(), 10, 1, 1 from generate_series(1, 5000) n`)
	audit, err := report.RunAudit(t.Context(), r.Store)
	require.NoError(t, err)
	first := audit.Discrepancies[0]
	require.Equal(t, "receipt_missing", first.Check)
	require.EqualValues(t, 5000, first.Count)
	require.Len(t, first.Examples, report.MaxExamples)
}

// The server is the test's own, for its fsync and its roles.
func TestReadOnlyRoleOnABusyDatabase(t *testing.T) {
	t.Parallel()
	server, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	r := storetest.On(t, server.URL(), "")
	r.Exec(`create role auditor login password 'secret'; alter role auditor set default_transaction_read_only = on;
		grant usage on schema grantworker to auditor; grant select on all tables in schema grantworker to auditor`)
	readerURL, err := url.Parse(server.URL())
	require.NoError(t, err)
	readerURL.User = url.UserPassword("auditor", "secret")
	reader := storetest.Connect(t, readerURL.String(), store.Options{ReadOnly: true, Timeout: time.Minute})

	busy, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var writers sync.WaitGroup
	for w := range 3 {
		writers.Go(func() {
			for n := 0; busy.Err() == nil; n++ {
				live(t, r.Store, fmt.Sprintf("-%d-%d", w, n))
			}
		})
	}
	for grew, receipts := 0, int64(0); grew < 15; {
		audit, err := report.RunAudit(busy, reader)
		require.NoError(t, err)
		require.Empty(t, audit.Discrepancies)
		if audit.Receipts > receipts {
			grew, receipts = grew+1, audit.Receipts
		}
	}
	stop()
	writers.Wait()

	// An audit that needed a row's lock, or the rules', would wait here for ever.
	defer r.Hold(`select pg_advisory_xact_lock(7454127460279872370);
		lock grantworker.ledger, grantworker.item_config, grantworker.holdings in exclusive mode`)()
	bounded, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = report.RunAudit(bounded, reader)
	require.NoError(t, err)
}
