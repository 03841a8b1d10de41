package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

const (
	// MaxExamples is how many cases a [Discrepancy] names.
	MaxExamples = 10
	// auditTimeout is for a few scans of the largest tables.
	auditTimeout = 6 * time.Hour
)

// Discrepancy is a broken invariant.
type Discrepancy struct {
	// Check is a name that programs can match.
	Check    string   `json:"check"`
	Problem  string   `json:"problem"`
	Count    int64    `json:"count"`
	Examples []string `json:"examples"`
}

// Audit is the state of the database's invariants at one moment.
type Audit struct {
	At            time.Time     `json:"at"`
	Receipts      int64         `json:"receipts"`
	BackpackRows  int64         `json:"backpack_rows"`
	Discrepancies []Discrepancy `json:"discrepancies"`
	// FirstReceived is when a stream took the earliest event that has a receipt, or zero.
	FirstReceived time.Time `json:"-"`
}

// RunAudit checks every invariant in one snapshot. It writes nothing, and holds up
// neither workers nor operators.
func RunAudit(ctx context.Context, s *store.Store) (audit Audit, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: auditTimeout}, func(t *pg.Tx) error {
		var (
			first          pgtype.Timestamptz
			check, example string
			count          int64
		)
		t.Queue(`set local work_mem = '64MB'`)
		t.Queue(`set local max_parallel_workers_per_gather = 0`) // one core, and the rest for the workers
		t.QueueRows(`select grantworker.now(), count(*) filter (where line = 0 and purpose is null), min(received_at), count(remaining) from grantworker.ledger`,
			nil, []any{&audit.At, &audit.Receipts, &first, &audit.BackpackRows},
			func() error { audit.FirstReceived = first.Time; return nil })
		for _, query := range auditQueries {
			t.QueueRows(`
				select kind, cases, example from (
					select *, count(*) over (partition by kind) cases, row_number() over (partition by kind) n
					from (`+query+`) found (kind, example)) counted
				where n <= $1 order by kind, example`,
				[]any{MaxExamples}, []any{&check, &count, &example},
				func() error { audit.add(check, count, example); return nil })
		}
		return nil
	})
	return audit, err
}

// add relies on the examples of one check coming together.
func (a *Audit) add(check string, count int64, example string) {
	if n := len(a.Discrepancies); n == 0 || a.Discrepancies[n-1].Check != check {
		a.Discrepancies = append(a.Discrepancies, Discrepancy{Check: check, Problem: auditProblems[check], Count: count})
	}
	last := &a.Discrepancies[len(a.Discrepancies)-1]
	last.Examples = append(last.Examples, example)
}
