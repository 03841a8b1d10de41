package report_test

import (
	"crypto/md5"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// BenchmarkKeptBytes measures what each kind of record adds to the tables that are kept for
// ever, with their indexes. Ids are random and have 36 characters, and uids have 8.
func BenchmarkKeptBytes(b *testing.B) {
	const records, batch = 10_000, 500
	r := storetest.New(b, economy+`  - {id: 31, name: Daily, kind: consumable, max_per_user: 1, per: day}
  - {id: 32, name: Potion, kind: consumable, price: [{item_id: 10, quantity: 7}]}
rewards: {like: {more_than: 100, items: [{item_id: 10}]}, registration: {items: [{item_id: 10}]}}`)
	id := func(kind string, i int) string { return fmt.Sprintf("%x----", md5.Sum([]byte(kind+strconv.Itoa(i)))) }
	uid := func(i int) string { return strconv.Itoa(10_000_000 + i*7919%records) }
	event := func(kind, format string) func(*decide.Batch, int) {
		return func(into *decide.Batch, i int) {
			line := strings.NewReplacer("{id}", id(kind, i), "{uid}", uid(i), "{other}", uid(i+1)).Replace(format)
			into.Events = append(into.Events, storetest.Events(line)...)
			into.Events[len(into.Events)-1].ReceivedAt = time.Now()
		}
	}
	request := func(kind string, ask decide.Request) func(*decide.Batch, int) {
		return func(into *decide.Batch, i int) {
			ask.Caller, ask.Key, ask.UID = "game", id(kind, i), uid(i)
			into.Requests = append(into.Requests, ask)
		}
	}
	for _, kind := range []struct {
		name, table string
		add         func(*decide.Batch, int)
	}{
		{"purchase", "ledger", event("order", `{"type":"purchase","order_id":"{id}","uid":"{uid}","item_id":10,"quantity":100}`)},
		{"spend", "ledger", request("spend", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 1}})},
		{"denial", "ledger", request("denial", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 1000}})},
		{"buy", "ledger", request("buy", decide.Request{Buy: &decide.Buy{ItemID: 32, Quantity: 1}})},
		{"refund", "ledger", event("order", `{"type":"refund","order_id":"{id}"}`)},
		{"period", "holdings", event("daily", `{"type":"purchase","order_id":"{id}","uid":"{uid}","item_id":31}`)},
		{"refusal", "ledger", event("again", `{"type":"purchase","order_id":"{id}","uid":"{uid}","item_id":31}`)},
		{"message", "messages", event("message", `{"type":"like","message_id":"{id}","author_uid":"{uid}","liker_uid":"{other}"}`)},
		{"like", "likes", event("message", `{"type":"like","message_id":"{id}","author_uid":"{uid}","liker_uid":"{uid}0"}`)},
		{"name", "users", event("", `{"type":"registration","uid":"{uid}","name":"p{uid}"}`)},
	} {
		before := tableBytes(b, r, kind.table)
		for first := 0; first < records; first += batch {
			var next store.Batch
			for i := range batch {
				kind.add(&next.Batch, first+i)
			}
			_, err := r.SettleBatch(b.Context(), next)
			require.NoError(b, err)
			r.Exec(`vacuum grantworker.` + kind.table) // What an update leaves behind is not kept.
		}
		b.ReportMetric((tableBytes(b, r, kind.table)-before)/records, "B/"+kind.name)
	}
}

func tableBytes(b *testing.B, r *storetest.Rig, table string) float64 {
	size, err := strconv.ParseFloat(r.Rows(`select pg_total_relation_size('grantworker.` + table + `')`)[0], 64)
	require.NoError(b, err)
	return size
}

// BenchmarkDayOfFigures reports on the last day of a month, which reads the most, after three years
// in which 100 pairs of a source and an item were always busy. Earlier quarters are never read, so they are left out.
func BenchmarkDayOfFigures(b *testing.B) {
	r := storetest.New(b, economy)
	r.Exec(`set local timezone = 'UTC'; insert into grantworker.flows (span, at, source, item_id, granted, taken_back, spent, expired)
		select span, at, 3, item, 5000, 10, 4000, 0 from (
			select 'month', generate_series(timestamptz '2023-01-01', '2025-12-01', '1 month')
			union all select 'quarter', generate_series(timestamptz '2025-12-01', '2025-12-31 23:45', '15 minutes')) s (span, at), generate_series(1, 100) item;
		analyze grantworker.flows`)
	q := daily
	q.Since, q.Until, q.Zone = time.Date(2025, 12, 31, 0, 0, 0, 0, time.UTC), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), time.UTC
	for b.Loop() {
		f, err := report.ReadFigures(b.Context(), r.Store, q)
		require.NoError(b, err)
		require.Len(b, f.Rows, 100)
	}
	b.ReportMetric(tableBytes(b, r, "flows")/(100*(36+31*96)), "B/flow")
}

// BenchmarkTimeline reads pages of a user who has 100,000 lines, of which 1,000 are open rows.
func BenchmarkTimeline(b *testing.B) {
	r := storetest.New(b, economy)
	r.Exec(`insert into grantworker.ledger (settled_at, past_at, item_id, quantity, remaining, source, business_id, uid)
		select at, case when n % 100 > 0 then at end, 10, 1, (n % 100 = 0)::integer, 3, 'o' || n, 'whale'
		from generate_series(1, 100000) n, lateral (select timestamptz '2025-01-01Z' + n * interval '1 minute' as at) t;
		analyze grantworker.ledger`)
	for name, q := range map[string]report.TimelineQuery{
		"newest":   {UID: "whale"},
		"deep":     {UID: "whale", From: &report.Position{At: time.Date(2025, 2, 1, 0, 0, 0, 0, time.UTC)}},
		"no match": {UID: "whale", ItemID: 11},
		"order":    {Source: "purchase", ID: "o500"},
	} {
		b.Run(name, func(b *testing.B) {
			for q.Limit = 25; b.Loop(); {
				_, err := report.ReadTimeline(b.Context(), r.Store, q)
				require.NoError(b, err)
			}
		})
	}
}
