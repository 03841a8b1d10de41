package report_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// Kathmandu's days begin at a quarter past six in UTC.
const economy = `
timezone: Asia/Kathmandu
items:
  - {id: 10, name: Gem, kind: consumable}
  - {id: 20, name: VIP, kind: pass, lasts: 1d}
  - {id: 21, name: Token, kind: consumable, valid_until: 2090-02-01T00:00:00+05:45}
  - {id: 22, name: Boost, kind: consumable, lasts: 36h}
  - {id: 30, name: Sword, kind: consumable, max_per_user: 1, price: [{item_id: 10, quantity: 7}]}
`

var daily = report.FiguresQuery{ByDay: true, BySource: true, ByItem: true}

func figures(t *testing.T, s *store.Store, q report.FiguresQuery) (rows []string) {
	t.Helper()
	f, err := report.ReadFigures(t.Context(), s, q)
	require.NoError(t, err)
	for _, r := range f.Rows {
		rows = append(rows, strings.Join(strings.Fields(fmt.Sprintln(r.Day, r.Source, r.Item, r.Granted, r.TakenBack, r.Spent, r.Expired, r.Outstanding)), " "))
	}
	return rows
}

func local(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.RFC3339, "2090-"+text+":00+05:45")
	require.NoError(t, err)
	return at
}

func TestFiguresAddUpAndThePastStays(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, economy)
	var before []string
	step := func(at string, do func()) {
		r.SetTime(local(t, at))
		do()
		now := figures(t, r.Store, daily)
		for _, row := range before {
			if row < "2090-"+at[:5] {
				require.Contains(t, now, row, "at %s", at)
			}
		}
		require.Equal(t, r.Rows(`
			select concat_ws(' ', case source when 3 then 'purchase' when 4 then 'campaign' else 'exchange' end, name, sum(quantity), sum(revoked_quantity),
				sum(quantity - remaining - revoked_quantity - expired_quantity), sum(expired_quantity), sum(remaining))
			from grantworker.user_backpack join grantworker.item_config on id = item_id group by source, id order by source = 3, source, id`),
			figures(t, r.Store, report.FiguresQuery{BySource: true, ByItem: true}), "at %s", at)
		require.Empty(t, r.Rows(`select business_id from grantworker.user_backpack b where remaining <>
			(select sum(units) from grantworker.movements where (source, business_id, item_id) = (b.source, b.business_id, b.item_id) and source_name <> '')`))
		require.Empty(t, r.Audit(), "at %s", at)
		require.NoError(t, admin.MergeFlows(t.Context(), r.Store))
		require.Equal(t, now, figures(t, r.Store, daily), "merged at %s", at)
		before = now
	}
	settle := func(lines ...string) {
		require.NotContains(t, strings.Join(storetest.Settle(t, r.Store, lines...), " "), "parked")
	}

	step("01-30T23:50", func() {
		settle(`{"type":"purchase","order_id":"A","uid":"ada","items":[{"item_id":10,"quantity":100},{"item_id":21,"quantity":9},{"item_id":22,"quantity":5}]}`,
			`{"type":"purchase","order_id":"P1","uid":"ada","item_id":20}`, `{"type":"purchase","order_id":"P2","uid":"ada","item_id":20,"quantity":2}`)
		storetest.Spend(t, r.Store, "ada", 10, 60)
		storetest.Spend(t, r.Store, "ada", 22, 1)
	})
	step("01-31T00:01", func() {
		// The refund takes the gift in place of what was spent, and P2 then ends a day sooner.
		settle(`{"type":"campaign","campaign":"gift","uid":"ada","item_id":10,"quantity":50}`, `{"type":"refund","order_id":"P1"}`,
			`{"type":"refund","order_id":"A","refund_id":"R","items":[{"item_id":10,"quantity":70},{"item_id":22,"quantity":2}]}`)
		a, err := r.Answer(t.Context(), decide.Request{Caller: "game", Key: "sword", UID: "ada", Buy: &decide.Buy{ItemID: 30, Quantity: 1}})
		require.NoError(t, err)
		require.Empty(t, a.Denial)
		storetest.Apply(t, r.Store, strings.Replace(economy, "02-01T00", "02-02T00", 1))
	})
	step("02-01T11:49", func() {})
	step("02-01T11:51", func() {}) // The boosts have ended, in the same quarter of an hour and with no write.
	step("02-02T09:00", func() {
		file := &importing.File{Name: "old.csv"}
		for _, item := range []int64{10, 21, 22} {
			file.Rows = append(file.Rows, importing.Row{
				Source: grants.SourcePurchase, BusinessID: "old", UID: "bob", ItemID: item, Quantity: 8, Spent: 3, CreatedAt: local(t, "01-30T12:00"),
			})
		}
		done, err := admin.Import(t.Context(), r.Store, file, action.Operator{Name: "test"})
		require.NoError(t, err)
		require.Equal(t, 3, done.NewRows)
	})
	step("02-03T09:00", func() {
		settle(`{"type":"refund_reversal","order_id":"A","refund_id":"R"}`, `{"type":"refund_reversal","order_id":"P1"}`, `{"type":"refund","order_id":"old"}`)
	})
	step("02-05T09:00", func() {})

	require.Subset(t, before, []string{
		"2090-01-30 purchase Gem 100 0 60 0 40",
		"2090-01-31 campaign Gem 50 0 37 0 13", "2090-01-31 purchase Gem 0 70 -30 0 0",
		"2090-02-01 purchase Boost 0 0 0 2 0", "2090-02-01 purchase Token 0 0 0 0 9", "2090-02-02 purchase VIP 0 0 0 2 0",
		"2090-02-02 purchase Boost 8 0 3 5 0", "2090-02-02 purchase Token 8 0 3 14 0",
		"2090-02-03 purchase Gem 0 -65 30 0 40", "2090-02-03 purchase VIP 0 -1 0 0 1", "2090-02-04 purchase VIP 0 0 0 1 0",
	})
	require.Equal(t, []string{"Gem 8 0 3 0 18", "VIP 0 0 0 2 0", "Token 8 0 3 14 0", "Boost 8 0 3 5 0", "Sword 0 0 0 0 1"},
		figures(t, r.Store, report.FiguresQuery{ByItem: true, Since: local(t, "02-02T00:00"), Until: local(t, "02-03T00:00")}))
	require.Equal(t, "2090-01-30 168", strings.Join(strings.Fields(figures(t, r.Store, report.FiguresQuery{ByDay: true, Zone: time.UTC})[0])[:2], " "))

	r.Exec(`delete from grantworker.flows where span = 'month' and item_id = 30`)
	require.Contains(t, r.Audit()["flow_count"], "source 5, item 30")
	r.Exec(`update grantworker.actions set acted_at = '2090-02-02T09:00+05:45' where action = 'import'; select grantworker.recount_figures()`)
	require.Empty(t, r.Audit())
	require.Equal(t, before, figures(t, r.Store, daily), "counted anew")
}

func TestARecountKeepsAnImportedRowsExpiryOnTheImportsDay(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, economy)
	r.SetTime(local(t, "02-02T09:00"))
	_, err := admin.Import(t.Context(), r.Store, &importing.File{Name: "old.csv", Rows: []importing.Row{{
		Source: grants.SourcePurchase, BusinessID: "old", UID: "bob", ItemID: 22, Quantity: 8, CreatedAt: local(t, "01-30T12:00"),
	}}}, action.Operator{Name: "test"})
	require.NoError(t, err)
	r.SetTime(local(t, "02-03T09:00"))
	storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"new","uid":"bob","item_id":22}`)
	storetest.Spend(t, r.Store, "bob", 22, 1) // This closes the ended row.

	r.Exec(`update grantworker.actions set acted_at = '2090-02-02T09:00+05:45' where action = 'import'; select grantworker.recount_figures()`)
	require.Equal(t, []string{"2090-02-02 purchase Boost 8 0 0 8 0", "2090-02-03 purchase Boost 1 0 1 0 0"}, figures(t, r.Store, daily))
}

func TestCampaignsAreCountedAsTheyRun(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, economy)
	storetest.Settle(t, r.Store, append(storetest.Many(4, `{"type":"campaign","campaign":"gift","uid":%d,"item_id":30}`),
		`{"type":"purchase","order_id":"gift:99","uid":5,"item_id":30}`, `{"type":"campaign","campaign":"gift","uid":5,"item_id":30}`,
		`{"type":"campaign","campaign":"gift","uid":6,"item_id":30,"deliver_at":"2095-01-01T00:00:00Z"}`,
		`{"type":"campaign","campaign":"gift","uid":7,"item_id":999}`, `{"type":"campaign","campaign":"gift-2","uid":1,"item_id":10}`)...)
	_, err := r.Settle(t.Context(), []grants.Event{{Type: grants.TypeRefund, Source: grants.TypeCampaign, ID: "gift:2", ByOperator: true}})
	require.NoError(t, err)
	unacked := func(yield func([]string) bool) {
		_ = yield([]string{"gift:1", "gift:6", "gift:99", "new:1"}) && yield([]string{"gift:99", "gift:100"})
	}
	counts := func(only string) (rows []string) {
		all, err := report.Campaigns(t.Context(), r.Store, only, unacked)
		require.NoError(t, err)
		for _, c := range all {
			rows = append(rows, fmt.Sprint(c.Name, []int64{c.Sent, c.Waiting, c.Scheduled, c.Parked, c.Granted, c.Refused, c.Revoked}))
		}
		return rows
	}
	want := []string{"new[1 1 0 0 0 0 0]", "gift[9 2 1 1 3 1 1]", "gift-2[1 0 0 0 1 0 0]"}
	require.Equal(t, want, counts(""))
	require.Equal(t, want[1:2], counts("gift"))
	r.Exec(`select grantworker.recount_figures()`)
	require.Equal(t, want, counts(""))
}

func TestAReaderOnAStandby(t *testing.T) {
	t.Parallel()
	primary, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(primary.Stop)
	r := storetest.On(t, primary.URL(), economy)
	storetest.Settle(t, r.Store, `{"type":"campaign","campaign":"gift","uid":"ada","item_id":10}`)
	r.Exec(`create role finance login password 'secret'; grant usage on schema grantworker to finance; grant select on all tables in schema grantworker to finance`)
	standby, err := primary.StartStandby(t.Context(), primary.Addr(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(standby.Stop)
	address, err := url.Parse(standby.URL())
	require.NoError(t, err)
	address.User = url.UserPassword("finance", "secret")
	reader := storetest.Connect(t, address.String(), store.Options{ReadOnly: true, Timeout: storetest.Patience})

	require.Equal(t, []string{"1 0 0 0 1"}, figures(t, reader, report.FiguresQuery{}))
	campaigns, err := report.Campaigns(t.Context(), reader, "gift", nil)
	require.NoError(t, err)
	require.EqualValues(t, 1, campaigns[0].Granted)
	require.Len(t, export(t, reader, "ada").Ledger, 1)
}
