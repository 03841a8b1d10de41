package admin_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/files/backpackfile"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/cache"
)

const importCatalog = `
items:
  - {id: 1, name: Card, kind: consumable}
  - {id: 2, name: Favourite, kind: badge}
  - {id: 3, name: First three, kind: badge, stock: 3}
  - {id: 11, name: Lantern, kind: consumable, stock: 5, max_per_user: 2}
  - {id: 12, name: Candle, kind: consumable, stock: 1000000, max_per_user: 1000}
  - {id: 100, name: Pack, kind: bundle, contains: [{item_id: 1, quantity: 2}]}
rewards:
  registration: {items: [{item_id: 1}, {item_id: 3}]}
  like: {more_than: 10, items: [{item_id: 2}]}
`

type database struct {
	testing.TB
	*storetest.Rig
}

// open returns a database that is audited when the test ends.
func open(t testing.TB) *database {
	d := &database{t, storetest.New(t, importCatalog)}
	t.Cleanup(func() { require.Empty(t, d.Audit()) })
	return d
}

// backpack lists key, quantity, remaining and revoked.
func (d *database) backpack() []string {
	return d.Rows(`select concat_ws(' ', idempotent, quantity, remaining, revoked_quantity) from grantworker.user_backpack order by idempotent`)
}

// row writes a line of the file.
func row(uid, key string, quantity, remaining int) string {
	item, _, _ := strings.Cut(key, "_")
	return fmt.Sprintf("%s,%s,0,%s,2024-05-19 08:00:00,%d,%d\n", uid, item, key, quantity, remaining)
}

func (d *database) file(rows ...string) *importing.File {
	text := "uid,item_id,status,idempotent,create_time,quantity,remaining\n" + strings.Join(rows, "")
	file, _, err := backpackfile.Read(d.Context(), "-", strings.NewReader(text), table.Options{Timezone: "+08:00"})
	require.NoError(d, err)
	return file
}

// load imports rows, and requires the dry run to have foretold the report.
func (d *database) load(rows ...string) importing.Report {
	d.Helper()
	before := d.backpack()
	preview, err := admin.PreviewImport(d.Context(), d.Store, d.file(rows...))
	require.NoError(d, err)
	require.Equal(d, before, d.backpack())
	report, err := admin.Import(d.Context(), d.Store, d.file(rows...), ada)
	require.NoError(d, err)
	preview.Written = report.Written
	require.Equal(d, preview, report)
	return report
}

func (d *database) settle(event string) grants.Verdict {
	d.Helper()
	verdicts, err := d.Settle(d.Context(), []grants.Event{grants.Decode("", []byte(event))})
	require.NoError(d, err)
	return verdicts[0]
}

func TestOldEventsGrantNothingAfterAnImport(t *testing.T) {
	t.Parallel()
	d := open(t)
	report := d.load("7,1,1,1_1_7,2024-05-19 09:00:00.5,,\n", "7,3,0,3_1_7,2024-05-19 08:30:00,,\n",
		row("7", "2_2_m", 1, 1), row("8", "11_3_订单 A_1", 2, 1), row("8", "1_4_spring:8", 1, 1), row("8", "1_4_spring:8", 1, 1))
	require.Equal(t, importing.Report{
		Repeats: 1, NewRows: 5, NewReceipts: 4, Written: true,
		OpenRewards: []importing.OpenReward{{ItemID: 3, Name: "First three", Stock: 3, Left: 2}},
	}, report)
	want := []string{"11_3_订单 A_1 2 1 0", "1_1_7 1 0 0", "1_4_spring:8 1 1 0", "2_2_m 1 1 0", "3_1_7 1 1 0"}
	require.Equal(t, want, d.backpack())
	require.Equal(t, []string{"granted t 1:1,3:1 2024-05-19 00:30:00", "2024-05-19 01:00:00.5", "0", "import ada"}, d.Rows(`
		select concat_ws(' ', outcome, imported, given, settled_at at time zone 'UTC') from grantworker.receipts where source = 1
		union all select (created_at at time zone 'UTC')::text from grantworker.user_backpack where idempotent = '1_1_7'
		union all select count(*)::text from grantworker.outbox
		union all select action || ' ' || acted_by from grantworker.actions where action <> 'apply'`))

	for _, event := range []string{
		`{"type":"registration","uid":7}`,
		`{"type":"like","message_id":"m","author_uid":7,"like_count":50}`,
		`{"type":"purchase","order_id":"订单 A_1","uid":8,"item_id":100}`,
		`{"type":"campaign","campaign":"spring","uid":8,"item_id":1}`,
	} {
		require.Equal(t, grants.Duplicate, d.settle(event).Outcome, event)
	}
	require.Equal(t, grants.Conflict, d.settle(`{"type":"purchase","order_id":"订单 A_1","uid":9,"item_id":11}`).Reason)
	require.Equal(t, grants.LimitReached, d.settle(`{"type":"purchase","order_id":"B","uid":8,"item_id":11}`).Reason)
	require.Equal(t, want, d.backpack())
	require.Equal(t, []int64{1}, d.settle(`{"type":"refund","order_id":"订单 A_1","uid":8}`).Spent)
}

func TestImportingAgainAddsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	d := open(t)
	d.load(row("7", "1_3_A", 10, 8), row("8", "1_3_B", 2, 2))
	d.settle(`{"type":"purchase","order_id":"C","uid":7,"item_id":11,"quantity":2}`)
	d.settle(`{"type":"refund","order_id":"D"}`)
	storetest.Spend(t, d.Store, "7", 1, 3)
	storetest.Spend(t, d.Store, "8", 1, 1)
	cutOver := []string{
		row("7", "1_3_A", 10, 6), // two more spent there, and three here
		row("7", "12_3_A", 1, 1), // a new row of a known order
		row("8", "1_3_B", 2, 0),  // one unit spent in both systems
		row("7", "11_3_C", 2, 1), // granted by both
		row("7", "12_3_D", 5, 4), // refunded here before it came
	}
	want := []string{"11_3_C 2 1 0", "12_3_A 1 1 0", "12_3_D 5 0 4", "1_3_A 10 3 0", "1_3_B 2 0 0"}
	report := d.load(cutOver...)
	require.Equal(t, importing.Counts{NewRows: 2, Revoked: 1, SpentRows: 3}, report.Counts)
	require.Len(t, report.Warnings.Rows, 1)
	require.Contains(t, report.Warnings.Rows[0].Detail, `1 of "1_3_B"`)
	require.Equal(t, want, d.backpack())

	require.False(t, d.load(cutOver...).Written)
	require.False(t, d.load(row("7", "1_3_A", 10, 9)).Written, "an older export gives nothing back")
	require.Equal(t, want, d.backpack())
	require.Equal(t, grants.Duplicate, d.settle(`{"type":"purchase","order_id":"D","uid":7,"item_id":12,"quantity":5}`).Outcome)
}

func TestAnImportIntoARevokedCampaignArrivesRevoked(t *testing.T) {
	t.Parallel()
	d := open(t)
	d.settle(`{"type":"campaign","campaign":"spring","uid":1,"item_id":1}`)
	_, err := admin.Revoke(t.Context(), d.Store, admin.Revocation{Campaign: "spring", By: ada})
	require.NoError(t, err)
	rows := []string{
		row("1", "12_4_spring:1", 3, 3), // a new row of a grant that was revoked
		row("2", "11_4_spring:2", 2, 1), // partly spent, and limited
		row("2", "12_4_spring:2", 1, 1),
		row("2", "1_4_spring2:2", 1, 1), // another campaign
	}
	require.Equal(t, importing.Counts{NewRows: 4, NewReceipts: 2, Revoked: 3}, d.load(rows...).Counts)
	require.Equal(t, []string{"11_4_spring:2 2 0 1", "12_4_spring:1 3 0 3", "12_4_spring:2 1 0 1", "1_4_spring2:2 1 1 0", "1_4_spring:1 1 0 1"}, d.backpack())
	require.Equal(t, []string{"spring2:2 granted", "spring:1 revoked", "spring:2 revoked"},
		d.Rows(`select business_id || ' ' || outcome from grantworker.receipts order by 1`))

	require.False(t, d.load(rows...).Written)
	require.Equal(t, grants.Duplicate, d.settle(`{"type":"campaign","campaign":"spring","uid":2,"item_id":11}`).Outcome)
	require.Equal(t, grants.Granted, d.settle(`{"type":"purchase","order_id":"A","uid":2,"item_id":11}`).Outcome, "only the spent unit counts against the cap")
}

func TestAnImportedRowLeavesAWorkersOrderAbleToTellAConflict(t *testing.T) {
	t.Parallel()
	d := open(t)
	const order = `{"type":"purchase","order_id":"A","uid":7,`
	d.settle(order + `"item_id":1}`)
	require.Equal(t, importing.Counts{NewRows: 1}, d.load(row("7", "12_3_A", 4, 3)).Counts)

	require.Equal(t, grants.Duplicate, d.settle(order+`"item_id":1}`).Outcome)
	for _, other := range []string{`"item_id":1,"quantity":2}`, `"item_id":12,"quantity":4}`} {
		require.Equal(t, grants.Conflict, d.settle(order+other).Reason, other)
	}
	d.settle(`{"type":"refund","order_id":"A"}`)
	require.Equal(t, []string{"12_3_A 4 0 3", "1_3_A 1 0 1"}, d.backpack())
}

func TestAnyBrokenRuleWithholdsTheWholeFile(t *testing.T) {
	t.Parallel()
	d := open(t)
	d.settle(`{"type":"purchase","order_id":"granted","uid":1,"item_id":11,"quantity":2}`)
	d.settle(`{"type":"purchase","order_id":"refused","uid":1,"item_id":11}`)
	before := d.backpack()
	sound := []string{row("2", "2_2_z", 1, 1), row("2", "11_3_A", 2, 2), row("2", "1_3_B", 1, 1)}
	for bad, rule := range map[string]importing.Rule{
		row("2", "2_2_a", 1, 1):        importing.BadgeTwice,
		row("3", "2_2_b", 2, 2):        importing.BadgeTwice,
		row("3", "2_2_b", 1, 0):        importing.SpentBadge,
		row("1", "11_3_C", 1, 0):       importing.OverCap,
		row("3", "11_3_C", 2, 2):       importing.OverStock,
		row("3", "99_3_C", 1, 1):       importing.NotInCatalog,
		row("3", "100_3_C", 1, 1):      importing.NotInCatalog,
		row("3", "1_5_C", 1, 1):        importing.NotInCatalog,
		row("3", "12_3_B", 1, 1):       importing.TwoUsers,
		row("3", "1_3_granted", 1, 1):  importing.TwoUsers,
		row("2", "1_3_B", 1, 0):        importing.RepeatedKey,
		row("1", "11_3_granted", 1, 1): importing.SettledAlready,
		row("1", "1_3_refused", 1, 1):  importing.SettledAlready,
		row("3", "1_1_4", 1, 1):        importing.InvalidRow,
	} {
		report := d.load(append(sound, bad)...)
		require.Equal(t, map[importing.Rule]int{rule: 1}, report.Problems.Counts, bad)
		require.Equal(t, 5, report.Problems.Rows[0].Row, bad)
		require.Equal(t, before, d.backpack(), bad)
	}

	// The two rows of one badge are in different transactions.
	far := append(manyRows(5000), row("2", "2_2_a", 1, 1), row("2", "2_4_x:2", 1, 1))
	require.Equal(t, map[importing.Rule]int{importing.BadgeTwice: 1}, d.load(far...).Problems.Counts)
	require.Equal(t, before, d.backpack())
	require.Equal(t, 3, d.load(sound...).NewRows)
}

// manyRows returns orders of two rows each, one of them limited.
func manyRows(n int) []string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = row(fmt.Sprint(i/2%1000), fmt.Sprintf("%d_3_%07d", 1+i%2*11, i/2), 1, min(1, i%5))
	}
	return rows
}

// start imports rows on another replica. Calling finish waits for the end.
func (d *database) start(ctx context.Context, rows ...string) (finish func() (importing.Report, error)) {
	var (
		g      errgroup.Group
		report importing.Report
	)
	file, replica := d.file(rows...), d.Replica()
	g.Go(func() (err error) { report, err = admin.Import(ctx, replica, file, ada); return err })
	return func() (importing.Report, error) {
		err := g.Wait()
		return report, err
	}
}

func TestAnInterruptedImportIsSoundAndResumes(t *testing.T) {
	t.Parallel()
	d, rows := open(t), append(manyRows(5000), row("7", "11_3_Z", 1, 1))
	ctx, interrupt := context.WithCancel(t.Context())
	release := d.Hold(`select from grantworker.item_config where id = 11 for update`)
	finish := d.start(ctx, rows...)
	d.AwaitBlocked(1)
	interrupt()
	_, err := finish()
	release()
	require.ErrorContains(t, err, "stopped after adding 4000 rows; run it again")
	require.Empty(t, d.Audit())
	_, err = admin.Import(t.Context(), d.Store, d.file(rows...), ada)
	require.NoError(t, err)
	require.Len(t, d.backpack(), 5001)
}

func TestASpendDuringTheImportIsNotUndone(t *testing.T) {
	t.Parallel()
	d := open(t)
	d.load(row("7", "1_3_A", 5, 5))
	// The import checks the file before the spend commits, and writes afterwards.
	release := d.HoldWrites()
	var spend sync.WaitGroup
	spend.Go(func() { storetest.Spend(t, d.Store, "7", 1, 4) })
	d.AwaitBlocked(1)
	finish := d.start(t.Context(), row("7", "1_3_A", 5, 2))
	d.AwaitBlocked(2)
	release()
	spend.Wait()
	_, err := finish()
	require.NoError(t, err)
	require.Equal(t, []string{"1_3_A 5 0 0"}, d.backpack())
}

func TestARuleBrokenAfterTheCheckStopsTheImport(t *testing.T) {
	t.Parallel()
	d := open(t)
	release := d.Hold(`select from grantworker.item_config where id = 12 for update`)
	finish := d.start(t.Context(), append(manyRows(3000), row("7", "2_4_x:7", 1, 1))...)
	d.AwaitBlocked(1)
	var worker sync.WaitGroup
	worker.Go(func() {
		storetest.Settle(t, d.Store, `{"type":"like","message_id":"m","author_uid":7,"like_count":50}`)
	})
	d.AwaitBlocked(2)
	release()
	report, err := finish()
	require.NoError(t, err)
	worker.Wait()
	require.True(t, report.Written)
	require.Equal(t, 2000, report.NewRows, "the worker had its turn between two transactions")
	require.Equal(t, map[importing.Rule]int{importing.BadgeTwice: 1}, report.Problems.Counts)
}

func TestImportsAndAWorkerRacingOverTheSameOrdersDoubleNothing(t *testing.T) {
	t.Parallel()
	const orders = 4000
	d, rows := open(t), manyRows(2*orders)
	imports := []func() (importing.Report, error){d.start(t.Context(), rows...), d.start(t.Context(), rows...)}
	random := rand.New(rand.NewPCG(5, 6))
	for range 100 {
		n := random.IntN(orders)
		_, err := d.Settle(t.Context(), []grants.Event{{
			Type: grants.TypePurchase, ID: fmt.Sprintf("%07d", n), UID: fmt.Sprint(n % 1000), Items: []grants.Line{{ItemID: 1, Quantity: 1}, {ItemID: 12, Quantity: 1}},
		}})
		require.NoError(t, err)
	}
	for _, finish := range imports {
		_, err := finish()
		require.NoError(t, err)
	}
	require.Equal(t, []string{"8000 6400"}, d.Rows(`select sum(quantity) || ' ' || sum(remaining) from grantworker.user_backpack`))
}

func TestImportDropsCachedBackpacks(t *testing.T) {
	t.Parallel()
	d := &database{t, storetest.New(t, importCatalog)}
	c := cache.New(storetest.Redis(t), cache.Options{Timeout: time.Minute})
	d.Store = storetest.Connect(t, d.URL, store.Options{Cache: c, Timeout: storetest.Patience})
	cached := func() string {
		value, err := c.Get(t.Context(), "7", func(context.Context) ([]byte, error) { return fmt.Append(nil, d.backpack()), nil })
		require.NoError(t, err)
		return string(value)
	}
	require.Equal(t, "[]", cached())
	d.load(row("7", "1_3_A", 2, 2))
	require.Equal(t, "[1_3_A 2 2 0]", cached())
	d.load(row("7", "1_3_A", 2, 1))
	require.Equal(t, "[1_3_A 2 1 0]", cached())
	require.Empty(t, d.Audit())
}

// BenchmarkImport reads and imports b.N rows: run it with -benchtime 1000000x.
func BenchmarkImport(b *testing.B) {
	d, random := open(b), rand.New(rand.NewPCG(7, 8))
	rows := make([]string, b.N)
	for i := range rows {
		rows[i] = row(fmt.Sprint(random.IntN(100_000)), fmt.Sprintf("1_3_A%d", i), 1, min(1, i%5))
	}
	timed := func(unit string, run func(*importing.File) (importing.Report, error)) {
		start := time.Now()
		report, err := run(d.file(rows...))
		require.NoError(b, err)
		require.Empty(b, report.Problems.Rows)
		b.ReportMetric(float64(b.N)/time.Since(start).Seconds(), unit)
	}
	write := func(f *importing.File) (importing.Report, error) { return admin.Import(b.Context(), d.Store, f, ada) }
	timed("dry-run-rows/s", func(f *importing.File) (importing.Report, error) { return admin.PreviewImport(b.Context(), d.Store, f) })
	timed("rows/s", write)
	timed("again-rows/s", write)
}

func TestAnImportGetsThroughASlowDatabase(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "items: [{id: 1, name: Gem, kind: consumable}]")
	// The trigger stands for a time-out that strikes above so many rows.
	r.Exec(`create function too_slow() returns trigger language plpgsql as $$ begin
			if (select count(*) from added) > 40 then raise query_canceled; end if;
			return null;
		end $$;
		create trigger too_slow after insert on grantworker.ledger referencing new table as added execute function too_slow()`)
	file := &importing.File{}
	for i := range 300 {
		order := grants.Boundary{Source: grants.SourcePurchase, BusinessID: fmt.Sprint(i)}
		file.Rows = append(file.Rows, importing.Row{Number: i, Boundary: order, UID: "ada", ItemID: 1, Quantity: 1, CreatedAt: time.Now()})
	}
	done, err := admin.Import(t.Context(), r.Store, file, action.Operator{Name: "test"})
	require.NoError(t, err)
	require.Equal(t, 300, done.NewRows)
	require.Equal(t, []string{"300"}, r.Rows(`select count(*) from grantworker.user_backpack`))
}
