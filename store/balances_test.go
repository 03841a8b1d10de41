package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// readsFor decides a script's events as one batch. It returns how many open rows it
// then holds, and how many further reads it took.
func (p *player) readsFor(script string) (rows, reads int) {
	var b decide.Batch
	for text := range strings.SplitSeq(script, ";") {
		b.Events = append(b.Events, p.event(parseStep(text)))
	}
	require.NoError(p.t, p.DB.Read(p.test.Context(), func(t *pg.Tx) error {
		facts, err := ledger.Read(t, 0, b.Needs)
		require.NoError(p.t, err)
		read := facts.ReadMore
		facts.ReadMore = func(needs decide.Needs) error { reads++; return read(needs) }
		_, _, err = decide.NewPlan(0).Decide(t.Rules, facts, b)
		for _, balance := range facts.Balances {
			rows += len(balance.Rows)
		}
		return err
	}))
	return rows, reads
}

func TestRefundsAndTakesReadOnlyTheRowsThatTheyNeed(t *testing.T) {
	t.Parallel()
	p := newStage(t).begin(t)
	p.together = true
	p.play("order D gem:45; spend gem:45; refund D; order A gem:25; order B gem:10; order C gem:20; spend gem:40; at 1d")
	p.play(strings.Join(storetest.Many(200, "order R%03d gem:10"), ";") + "; order soon gem:10 until=5d; order ended gem:99 until=2d; at 2d")
	for script, want := range map[string][2]int{
		"refund R007":                       {0, 0},
		"refund C #1 gem:15":                {0, 0},
		"refund A":                          {2, 1},
		"take T gem:31":                     {3, 1},
		"refund A; refund B; take T gem:10": {4, 1},
		// The first two rows are empty by the time that they are read.
		"refund soon; refund C #1 gem:15; refund A": {5, 1},
		// Each draws on the next one's own row.
		"refund A; refund soon; refund C; refund R001; refund R002": {7, 1},
		// What the last one needs shows only after the reversal.
		"refund B; reverse D; refund D #2": {5, 2},
		"take T gem:999999":                {202, 1},
	} {
		rows, reads := p.readsFor(script)
		require.Equal(t, want, [2]int{rows, reads}, script)
	}
	p.play("refund B => revoked gem:10; reverse D; refund D #2 => revoked gem:45; take T gem:35 => revoked gem:35; has gem:1935")
	require.Empty(t, p.Audit())
}

// The benchmarks below settle one batch over and over, each time for other users.
const benchBatch = 500

func benchUsers(b *testing.B, users, rows, spent int) *storetest.Rig {
	r := storetest.New(b, hoardCatalog)
	r.Exec(fmt.Sprintf(`insert into grantworker.ledger (source, business_id, uid, item_id, quantity, remaining, settled_at)
		select 3, u || '-' || n, u, 1, 100, case n when 1 then 100 - %d else 100 end, now() - interval '1 day' + n * interval '1 ms'
		from generate_series(1, %d) u, generate_series(1, %d) n; analyze`, spent, users, rows))
	b.ReportAllocs()
	b.ResetTimer()
	return r
}

func BenchmarkRefunds(b *testing.B) {
	for name, c := range map[string]struct{ batch, rows, spent int }{
		"unspent": {benchBatch, 3, 0}, "spent": {benchBatch, 3, 50}, "spent with 10000 rows": {1, 10_000, 50},
	} {
		b.Run(name, func(b *testing.B) {
			r := benchUsers(b, b.N*c.batch, c.rows, c.spent)
			for n := range b.N {
				events := make([]grants.Event, c.batch)
				for i := range events {
					events[i] = grants.Event{Type: grants.TypeRefund, ID: fmt.Sprint(n*c.batch+i+1, "-1")}
				}
				verdicts, err := r.Settle(b.Context(), events)
				require.NoError(b, err)
				require.Equal(b, []int64{0}, verdicts[0].Spent)
			}
		})
	}
}

func BenchmarkSpends(b *testing.B) {
	for name, c := range map[string]struct{ batch, rows int }{"3 rows": {benchBatch, 3}, "10000 rows": {1, 10_000}} {
		b.Run(name, func(b *testing.B) {
			r := benchUsers(b, b.N*c.batch, c.rows, 0)
			for n := range b.N {
				var batch store.Batch
				for i := range c.batch {
					uid := fmt.Sprint(n*c.batch + i + 1)
					batch.Requests = append(batch.Requests, decide.Request{Caller: "shop", Key: uid, UID: uid, Use: grants.Line{ItemID: 1, Quantity: 1}})
				}
				done, err := r.SettleBatch(b.Context(), batch)
				require.NoError(b, err)
				require.EqualValues(b, 100*c.rows-1, done.Answers[0].Remaining)
			}
		})
	}
}
