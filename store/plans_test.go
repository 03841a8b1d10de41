package store_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/erase"
	"github.com/grantworker/grantworker/store/report"
)

// A connection keeps the plans that it made, and Postgres its statistics, until the
// next analyze. Neither may turn a look-up into a scan once the tables have grown.
func TestNoPlanDependsOnHowSmallATableWas(t *testing.T) {
	t.Parallel()
	for name, age := range map[string]func(*planProbe){
		"never analyzed": func(*planProbe) {},
		"empty":          func(p *planProbe) { p.exec(`vacuum analyze`) },
		"one user":       func(p *planProbe) { p.walk("first"); p.exec(`vacuum analyze`) },
		"a few rows":     func(p *planProbe) { p.grow("few", 3); p.exec(`vacuum analyze`) },
		"emptied": func(p *planProbe) {
			p.grow("few", 3)
			p.exec(`delete from grantworker.ledger; delete from grantworker.parked_events; delete from grantworker.outbox; analyze`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, "")
			storetest.Apply(t, r.Store, strings.Replace(string(catalogfile.Example()), "items:\n", "items:"+timedItems, 1))
			// With one connection, every statement is prepared where it later runs, and is counted there.
			p := &planProbe{t: t, s: storetest.Connect(t, r.URL+"&pool_max_conns=1", store.Options{Timeout: storetest.Patience})}
			for _, table := range r.Rows(`select tablename from pg_tables where schemaname = 'grantworker'`) {
				p.exec(`alter table grantworker.` + table + ` set (autovacuum_enabled = off)`)
			}
			age(p)
			p.walk("early")
			p.grow("many", 10_000)
			p.checking = true
			p.walk("kept-plans")
			p.exec(`discard plans`)
			p.walk("new-plans")
			p.erase("new-plans")
			p.exec(`analyze`)
			p.walk("analyzed")
		})
	}
}

const timedItems = `
  - {id: 50, name: Pass, kind: pass, lasts: 30d}
  - {id: 51, name: Boost, kind: consumable, lasts: 7d, max_per_user: 9, per: month}
  - {id: 52, name: Offer, kind: bundle, stock: 99, max_per_user: 1, contains: [{item_id: 50}, {item_id: 51}], price: [{item_id: 10, quantity: 5}]}
`

type planProbe struct {
	t        *testing.T
	s        *store.Store
	checking bool
}

func (p *planProbe) exec(sql string) {
	_, err := p.s.DB.Pool.Exec(p.t.Context(), sql)
	require.NoError(p.t, err)
}

// grow adds other users' rows to each table that a user's path touches. They have
// the usual sources and reasons, and long keys that lie on both sides of the test's.
func (p *planProbe) grow(tag string, rows int) {
	p.exec(fmt.Sprintf(`
		set search_path = grantworker;
		create temp table g as select n + %[2]d + 1000 n, chr(97 + n %% 26) || repeat('-', 60) || '%[1]s' || n id,
			(array['purchase', 'refund'])[1 + n %% 2] typ from generate_series(1, %[2]d) n;
		insert into ledger (settled_at, item_id, quantity, remaining, source, line, business_id, uid)
			select now(), 10, 1, 1, source, 0, id, id from g, unnest('{3,7}'::integer[]) source;
		insert into parked_events (due_at, rules_version, digest, type, source, business_id, uid, reason, detail, payload)
			select now() + interval '1 year', 1e18, sha256(id::bytea), typ, 'purchase', id, id,
				(array['scheduled', 'malformed', 'paused', 'waiting', 'blocked'])[1 + n %% 5], '', '' from g;
		insert into dismissed_events (digest, type, source, business_id, uid, reason, detail, payload)
			select sha256(id::bytea), typ, 'purchase', id, id, 'malformed', '', '' from g;
		insert into actions (acted_by, action, summary, note, source, business_id, uid, campaign) select '', 'revoke', '', '', 'purchase', id, id, id from g;
		insert into holdings (item_id, held, cap, uid) select 2, 1, 1, id from g;
		insert into passes (item_id, changes, uid) select 50, 1, id from g;
		insert into worn_badges (uid, item_id) select id, 2 from g;
		insert into users (uid, name, name_key) select id, id, id from g;
		insert into messages (likers, like_count, message_id, author_uid) select 1, 0, id, id from g;
		insert into likes (message_id, liker_uid) select id, id from g;
		insert into item_config (id, name, kind) select n, id, 'consumable' from g;
		insert into catalogs (version, document, applied_by) select -n, '{}', '' from g;
		insert into grant_counts (minute, events, backend) select date_trunc('minute', now()), 1, -n from g;
		insert into run_outcomes (events, run, outcome, reason, examples) select 1, id, 'granted', '', '{}' from g;
		insert into outbox (results, outcome, source, uids, body) select 0, 'refused', 'purchase', '', '\x00' from g;
		drop table g;
		reset search_path`, tag, rows))
}

// reads returns how many rows or entries, and how many pages, have been read of each table
// and index. An index's entries that a scan passes over show only in its pages.
func (p *planProbe) reads() map[string]int64 {
	p.exec(`select pg_stat_force_next_flush()`)
	rows, _ := p.s.DB.Pool.Query(p.t.Context(), `
		select 'rows of ' || relname, seq_tup_read from pg_stat_user_tables
		union all select 'entries of ' || indexrelname, idx_tup_read from pg_stat_user_indexes
		union all select 'pages of ' || indexrelname, idx_blks_hit + idx_blks_read from pg_statio_user_indexes`)
	var (
		counts = map[string]int64{}
		name   string
		count  int64
	)
	_, err := pgx.ForEachRow(rows, []any{&name, &count}, func() error { counts[name] = count; return nil })
	require.NoError(p.t, err)
	return counts
}

func (p *planProbe) step(name string, do func() error) {
	if !p.checking {
		require.NoError(p.t, do(), name)
		return
	}
	before := p.reads()
	require.NoError(p.t, do(), name)
	for counter, after := range p.reads() {
		most := int64(120)
		if strings.Contains(counter, "outbox") && strings.HasSuffix(name, "relay") {
			most = 2000 // A relay chooses among the oldest 512 messages.
		} else if strings.HasSuffix(name, " erase") {
			if most = 2000; strings.Contains(counter, "outbox") || strings.Contains(counter, "run_outcomes") ||
				strings.Contains(counter, "parked_events_waiting") {
				continue // These are read whole, as docs/privacy.md says.
			}
		}
		if strings.Contains(counter, "ledger_by_user") && strings.HasSuffix(name, "timeline") {
			most *= 2 // A page with a refund goes through the user's own lines twice.
		}
		assert.LessOrEqual(p.t, after-before[counter], most, "%s: %s", name, counter)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// walk takes a new user down every path.
func (p *planProbe) walk(uid string) {
	ctx, s, by := p.t.Context(), p.s, action.Operator{Name: "test"}
	step := func(name string, do func() error) { p.step(uid+" "+name, do) }
	event := func(fields string) string { return strings.ReplaceAll(`{"uid":"@",`+fields+`}`, "@", uid) }
	settle := func(want, fields string) {
		defer s.GuessBlindly()() // This takes both paths, since a wrong guess is followed by a read.
		step(fields, func() error {
			require.Equal(p.t, []string{want}, storetest.Settle(p.t, s, event(fields)), fields)
			return nil
		})
	}
	release := func(want string) {
		step("release as "+want, func() error {
			_, verdicts, err := s.Release(ctx, 100)
			require.Contains(p.t, storetest.Outcomes(verdicts), want)
			return err
		})
	}
	answer := func(name string, r decide.Request) {
		r.Caller, r.Key, r.UID = "game", uid+name, uid
		step(name, func() error {
			a, err := s.Answer(ctx, r)
			require.Empty(p.t, a.Denial, name)
			return err
		})
	}

	settle("granted", `"type":"registration","name":"@"`)
	settle("granted", `"type":"purchase","order_id":"@-1","item_id":100`)
	settle("duplicate", `"type":"purchase","order_id":"@-1","item_id":100`)
	settle("granted", `"type":"purchase","order_id":"@-2","item_id":11`)
	settle("granted", `"type":"purchase","order_id":"@-3","item_id":2`)
	settle("granted", `"type":"campaign","campaign":"spring","item_id":10`)
	settle("counted", `"type":"like","message_id":"@","author_uid":"@","liker_uid":"fan"`)
	answer("spend", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 501}})
	answer("spend", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 501}})
	answer("rename", decide.Request{Rename: decide.UserName{UID: uid, Name: uid + "2", Key: uid + "2"}})
	step("wear", func() error { return errorOf(s.Wear(ctx, uid, 2)) })
	step("take off", func() error { return s.TakeOff(ctx, uid) })
	settle("revoked", `"type":"refund","order_id":"@-1"`)
	settle("revoked", `"type":"refund","order_id":"@-3"`)
	settle("granted", `"type":"like","message_id":"@","author_uid":"@","like_count":11`)

	const scheduled = `"type":"purchase","order_id":"@-4","item_id":1,"deliver_at":"2100-01-01T00:00:00Z"`
	settle("parked scheduled", scheduled)
	settle("revoked", `"type":"refund","order_id":"@-4"`)
	release("refused refunded")
	require.NoError(p.t, errorOf(admin.Pause(ctx, s, by, action.PauseTarget{Source: "checkin"})))
	settle("parked paused", `"type":"checkin","id":"@-1","item_id":10`)
	settle("parked unknown_item", `"type":"purchase","order_id":"@-5","item_id":99`)
	require.NoError(p.t, errorOf(admin.Resume(ctx, s, by, action.PauseTarget{Source: "checkin"})))
	release("granted")
	require.NoError(p.t, errorOf(admin.DiscardParked(ctx, s, report.ParkedFilter{UID: uid}, by)))
	settle("parked malformed", `"type":"purchase","order_id":"@-6"`)
	settle("granted", `"type":"checkin","id":"@-2","item_id":10`)

	byOperator := func(want string, e grants.Event) {
		e.UID, e.ByOperator = uid, true
		step(e.Type+" by an operator", func() error {
			verdicts, err := s.Settle(ctx, []grants.Event{e})
			require.Equal(p.t, []string{want}, storetest.Outcomes(verdicts))
			return err
		})
	}
	settle("parked waiting", `"type":"refund","order_id":"@-7","refund_id":"a","item_id":50`)
	settle("granted", `"type":"purchase","order_id":"@-7","items":[{"item_id":100,"quantity":2},{"item_id":50},{"item_id":51}]`)
	release("partly_revoked")
	p.exec(`update grantworker.ledger set catalog_version = 1 where (business_id, source, line) = ('` + uid + `-7', 3, 0)`)
	settle("partly_revoked", `"type":"refund","order_id":"@-7","refund_id":"b","item_id":100`)
	settle("reinstated", `"type":"refund_reversal","order_id":"@-7","refund_id":"a"`)
	answer("buy", decide.Request{Buy: &decide.Buy{ItemID: 52, Quantity: 1}})
	answer("buy", decide.Request{Buy: &decide.Buy{ItemID: 52, Quantity: 1}})
	byOperator("granted", grants.Event{Type: grants.TypeAdjustment, ID: "give", Items: grants.Lines{{ItemID: 10, Quantity: 9}}})
	settle("revoked", `"type":"refund","order_id":"@-7"`)
	byOperator("revoked", grants.Event{Type: grants.TypeRefund, Source: grants.TypeExchange, ID: "game:" + uid + "buy"})
	byOperator("reinstated", grants.Event{Type: grants.TypeReversal, ID: uid + "-7"})
	byOperator("revoked", grants.Event{Type: grants.TypeAdjustment, ID: "take", Takes: true, Items: grants.Lines{{ItemID: 52, Quantity: 1}}})

	events := storetest.Events(event(scheduled))
	order := []grants.Boundary{{Source: grants.SourcePurchase, BusinessID: uid + "-1"}}
	step("duplicates", func() error { return errorOf(report.Receipts(ctx, s, order)) })
	step("backpack", func() error { return errorOf(report.ReadBackpack(ctx, s, uid)) })
	step("stock", func() error { _, _, err := report.StockLeft(ctx, s); return err })
	step("history", func() error { return errorOf(report.Page(ctx, s, report.PageQuery{UID: uid, Limit: 20})) })
	step("receipt", func() error { return errorOf(report.BoundaryStanding(ctx, s, "purchase", uid+"-1")) })
	step("event's standing", func() error { return errorOf(report.EventStanding(ctx, s, &events[0])) })
	step("holdups", func() error { return errorOf(report.Holdups(ctx, s, events)) })
	step("unseen users", func() error { return errorOf(report.UnseenUsers(ctx, s, []string{uid})) })
	step("explain an order", func() error { return errorOf(report.BoundaryHistory(ctx, s, "purchase", uid+"-1", 25)) })
	step("explain a user", func() error { return errorOf(report.UserHistory(ctx, s, uid, 3)) })
	step("a user's timeline", func() error { return errorOf(report.ReadTimeline(ctx, s, report.TimelineQuery{UID: uid, Limit: 3})) })
	step("an order's timeline", func() error {
		return errorOf(report.ReadTimeline(ctx, s, report.TimelineQuery{Source: "purchase", ID: uid + "-2", ItemID: 11, Limit: 3}))
	})
	step("profile", func() error { return errorOf(report.ReadProfile(ctx, s, uid)) })
	step("search", func() error { return errorOf(report.Search(ctx, s, report.SearchQuery{Text: uid})) })
	step("relay", func() error {
		return errorOf(s.Relay(ctx, time.Minute, func(_ context.Context, all []store.OutboxMessage) (int, error) { return len(all), nil }))
	})
}

// erase erases a user who has been down every path, and goes on with the user's events.
func (p *planProbe) erase(uid string) {
	p.step(uid+" erase", func() error {
		return errorOf(erase.Users(p.t.Context(), p.s, erase.Request{UIDs: []string{uid}, By: action.Operator{Name: "test", Note: "asked"}}))
	})
	p.step(uid+" late events", func() error {
		require.Equal(p.t, []string{"refused erased", "revoked"}, storetest.Settle(p.t, p.s,
			`{"type":"purchase","order_id":"late","item_id":1,"uid":"`+uid+`"}`, `{"type":"refund","order_id":"`+uid+`-2"}`))
		return nil
	})
}
