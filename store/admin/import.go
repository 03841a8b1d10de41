package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// importChunk is the rows of one transaction, for which the workers wait.
const importChunk = 2000

// PreviewImport says what [Import] would do. It writes nothing and holds
// nobody up. Both use up the file.
func PreviewImport(ctx context.Context, s *store.Store, file *importing.File) (importing.Report, error) {
	report, _, err := checkImport(ctx, s, file)
	return report, err
}

// Import adds another system's rows to the ledger, with receipts, so that
// their events grant nothing when they come again. It emits no results.
//
// If the whole file has any problem, nothing is written. Otherwise it is written
// in short transactions, between which the workers go on. Importing again, also
// after an error, adds only what is new.
func Import(ctx context.Context, s *store.Store, file *importing.File, by action.Operator) (importing.Report, error) {
	if err := by.Check(); err != nil {
		return importing.Report{}, err
	}
	report, chunks, err := checkImport(ctx, s, file)
	if err != nil || report.Problems.Total() > 0 {
		return report, err
	}
	report.Counts = importing.Counts{} // From here on they count what is really written.
	for len(chunks) > 0 {
		rows := chunks[0]
		chunk := importing.Report{Counts: report.Counts}
		err := s.DB.Run(ctx, pg.Options{Access: pg.Exclusive}, func(t *pg.Tx) error {
			err := queueImport(t, rows, &chunk)
			if !report.Written && chunk.Problems.Total() == 0 {
				action.Queue(t, by, action.Record{Verb: "import", Summary: fmt.Sprintf("ran an import of %d rows from %s", len(file.Rows), grants.Quote(file.Name))})
			}
			return err
		})
		if pg.Classify(err) == pg.TooSlow && ctx.Err() == nil && rows[0].Boundary != rows[len(rows)-1].Boundary {
			chunks = smallerChunks(chunks, max(len(rows)/4, 1))
			continue
		}
		if chunks = chunks[1:]; err != nil {
			return report, fmt.Errorf("the import stopped after adding %d rows; run it again to add the rest: %w", report.NewRows, err)
		}
		if report.Problems = chunk.Problems; report.Problems.Total() > 0 {
			report.Problems.Sort()
			break
		}
		report.Counts, report.Written = chunk.Counts, true
	}
	return report, nil
}

// smallerChunks is for a database that is too slow for them as they are.
func smallerChunks(chunks [][]importing.Row, size int) (smaller [][]importing.Row) {
	for _, rows := range chunks {
		// Chunks keep a boundary whole, so cutting off the last one makes sure of progress.
		last := slices.IndexFunc(rows, func(r importing.Row) bool { return r.Boundary == rows[len(rows)-1].Boundary })
		smaller = append(slices.AppendSeq(smaller, importing.Chunks(rows[:last], size)), rows[last:])
	}
	return smaller
}

// checkImport decides the whole file against one snapshot, and returns the chunks
// that have something to write.
func checkImport(ctx context.Context, s *store.Store, file *importing.File) (report importing.Report, chunks [][]importing.Row, err error) {
	report.Repeats = file.Arrange()
	report.Problems = file.Problems
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		var limited []importing.Row
		facts := decide.NewFacts()
		erased, err := t.Erased()
		if err != nil {
			return err
		}
		facts.Now, facts.Erased = t.Now, erased
		t.QueueIndexPlans()
		ledger.QueueAllStockRead(t, facts)
		for rows := range importing.Chunks(file.Rows, importChunk) {
			facts.Forget()
			ledger.QueueRead(t, decide.ImportNeeds(t.Rules, facts, rows), facts)
			if err := t.Flush(); err != nil {
				return err
			}
			plan := decide.NewPlan(len(rows))
			if limited = append(limited, plan.Import(t.Rules, facts, rows, &report)...); len(plan.Entries) > 0 {
				chunks = append(chunks, rows)
			}
		}
		err = t.Flush()
		limits := decide.NewPlan(0)
		limits.CountImported(t.Rules, facts, limited, &report.Problems)
		report.OpenRewards = limits.OpenRewards(t.Rules, facts)
		return err
	})
	report.Problems.Sort()
	report.Warnings.Sort()
	return report, chunks, err
}

// queueImport decides rows again, and writes them unless they have problems by now.
// The transaction is exclusive, so it can lose no race.
func queueImport(t *pg.Tx, rows []importing.Row, report *importing.Report) error {
	facts, err := ledger.Read(t, 0, func(rules *catalog.Rules, facts *decide.Facts) decide.Needs {
		return decide.ImportNeeds(rules, facts, rows)
	})
	if err != nil {
		return err
	}
	plan := decide.NewPlan(len(rows))
	plan.CountImported(t.Rules, facts, plan.Import(t.Rules, facts, rows, report), &report.Problems)
	if report.Problems.Total() == 0 {
		ledger.QueueWrite(t, plan, facts)
		ledger.QueueStock(t, plan)
	}
	return nil
}
