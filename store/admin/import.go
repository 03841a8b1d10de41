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

// importChunk is how many rows one transaction writes. The workers wait for each, so it is small.
const importChunk = 2000

// PreviewImport says what [Import] would do. It writes nothing and holds
// nobody up. Both sort the file's rows, and take out repeats.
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
	summary := fmt.Sprintf("ran an import of %d rows from %s", len(file.Rows), grants.Quote(file.Name))
	for len(chunks) > 0 {
		rows, chunk := chunks[0], importing.Report{Counts: report.Counts}
		written, err := writeChunk(ctx, s, by, summary, &report.Status, func(t *pg.Tx) (*importing.Findings, error) {
			return &chunk.Problems, queueImport(t, rows, &chunk)
		})
		switch {
		case pg.Classify(err) == pg.TooSlow && ctx.Err() == nil && rows[0].Boundary != rows[len(rows)-1].Boundary:
			chunks = smallerChunks(chunks, max(len(rows)/4, 1))
		case err != nil:
			return report, fmt.Errorf("the import stopped after adding %d rows; run it again to add the rest: %w", report.NewRows, err)
		case !written:
			return report, nil
		default:
			report.Counts, chunks = chunk.Counts, chunks[1:]
		}
	}
	return report, nil
}

// writeChunk runs one transaction of an import, and updates its status. The file was checked a
// while ago, so queue must check the chunk again, and queue nothing if it finds problems. The
// transaction is exclusive, so it can lose no race. The first one that writes records the import.
func writeChunk(ctx context.Context, s *store.Store, by action.Operator, summary string, status *importing.Status,
	queue func(*pg.Tx) (*importing.Findings, error)) (written bool, err error) {
	var problems *importing.Findings
	err = s.DB.Run(ctx, pg.Options{Access: pg.Exclusive}, func(t *pg.Tx) (err error) {
		if problems, err = queue(t); problems.Total() == 0 && !status.Written {
			action.Queue(t, by, action.Record{Verb: "import", Summary: summary})
		}
		return err
	})
	if err != nil {
		return false, err
	}
	problems.Sort()
	written = problems.Total() == 0
	status.Problems, status.Written = *problems, status.Written || written
	return written, nil
}

// smallerChunks cuts the chunks down to size, after one has run out of time.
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
	if report.Erased, err = hideErased(ctx, s, file); err != nil {
		return report, nil, err
	}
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
