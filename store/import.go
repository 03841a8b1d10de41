package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

const (
	// importChunk is the rows of one transaction, for which the workers wait.
	importChunk = 2000
	// importTries bounds the races that one chunk may lose to users' spending.
	importTries = 10
)

// ImportReport is what an import did, or would do.
type ImportReport struct {
	// Repeats are rows that are in the file twice, and count once.
	Repeats int `json:"repeated_rows"`
	ImportCounts
	// Written is whether the database changed. Together with Problems, it
	// means that a rule came to be broken while the import ran.
	Written bool `json:"written"`
	// Problems keep the file from being imported. Warnings do not.
	Problems    grants.Findings     `json:"problems"`
	Warnings    grants.Findings     `json:"warnings"`
	OpenRewards []grants.OpenReward `json:"open_rewards"`
}

// ImportCounts count what an import adds.
type ImportCounts struct {
	NewRows     int `json:"new_rows"`
	NewReceipts int `json:"new_receipts"`
	// Revoked are the new rows whose order had been refunded here.
	Revoked int `json:"revoked_rows"`
	// SpentRows are the rows from before that have new spending.
	SpentRows int `json:"rows_with_new_spending"`
}

func (r *ImportReport) add(plan *grants.ImportPlan) {
	r.NewRows += len(plan.Rows)
	r.SpentRows += len(plan.Spends)
	for _, row := range plan.Rows {
		if row.Revoked > 0 {
			r.Revoked++
		}
	}
	for i := range plan.Receipts {
		if plan.Receipts[i].Revision == 0 {
			r.NewReceipts++
		}
	}
}

// pendingChunk is rows that the check found something to write for.
type pendingChunk struct {
	rows []grants.ImportRow
	// unseen means that none of their boundaries had a receipt.
	unseen bool
}

// PreviewImport says what [Store.Import] would do. It writes nothing and holds
// nobody up. Both use up the file.
func (s *Store) PreviewImport(ctx context.Context, file *grants.Import) (ImportReport, error) {
	report, _, err := s.checkImport(ctx, file)
	return report, err
}

// Import adds another system's rows to the backpack, with receipts, so that
// their events grant nothing when they come again. It emits no results.
//
// If the whole file has any problem, nothing is written. Otherwise it is written
// in short transactions, between which the workers go on. Importing again, also
// after an error, adds only what is new.
func (s *Store) Import(ctx context.Context, file *grants.Import, by Operator) (ImportReport, error) {
	if err := by.check(); err != nil {
		return ImportReport{}, err
	}
	report, chunks, err := s.checkImport(ctx, file)
	if err != nil || report.Problems.Total() > 0 {
		return report, err
	}
	report.ImportCounts = ImportCounts{} // from here on, what was really written
	action := Action{Verb: "import", Summary: fmt.Sprintf("ran an import of %d rows from %s", len(file.Rows), grants.Quote(file.Name))}
	for _, chunk := range chunks {
		plan, problems, err := s.importChunk(ctx, chunk, func(t *tx) {
			if !report.Written {
				t.queueActions(by, action)
			}
		})
		if err != nil {
			return report, fmt.Errorf("the import stopped after adding %d rows; run it again to add the rest: %w", report.NewRows, err)
		}
		if report.Problems = problems; problems.Total() > 0 {
			report.Problems.Sort()
			break
		}
		report.add(plan)
		report.Written = true
	}
	return report, nil
}

// checkImport decides the whole file against one snapshot.
func (s *Store) checkImport(ctx context.Context, file *grants.Import) (report ImportReport, chunks []pendingChunk, err error) {
	report.Repeats = file.Arrange()
	report.Problems = file.Problems
	// Not transact, whose second try would count everything twice.
	err = s.pipeline(ctx, txOptions{snapshot, longTimeout}, func(ctx context.Context, t *tx) error {
		t.queued.Queue(`select set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`)
		if err := t.flush(ctx); err != nil {
			return err
		}
		if err := t.needCatalog(); err != nil {
			return err
		}
		var limited []grants.ImportedRow
		limits := grants.NewFacts()
		for rows := range grants.ChunkImport(file.Rows, importChunk) {
			facts, err := t.readImportFacts(ctx, rows)
			if err != nil {
				return err
			}
			plan := t.rules.PlanImport(rows, facts, &report.Problems)
			report.add(plan)
			for _, over := range plan.Overspent {
				report.Warnings.Addf(grants.Overspent, over.Number, "%d of %s were spent in the old system and also spent or revoked here; nothing is left to take",
					over.Units, grants.Quote(over.Idempotent()))
			}
			if len(plan.Rows)+len(plan.Spends) > 0 {
				chunks = append(chunks, pendingChunk{rows, len(facts.Receipts) == 0})
			}
			more, holdings := t.rules.Limited(plan.Rows)
			limited = append(limited, more...)
			t.queueHoldingsRead(holdings, limits)
		}
		t.queueAllStockRead(limits)
		if err := t.flush(ctx); err != nil {
			return err
		}
		report.OpenRewards = t.rules.OpenRewards(limits, t.rules.CheckLimits(limited, limits, &report.Problems))
		return nil
	})
	report.Problems.Sort()
	report.Warnings.Sort()
	return report, chunks, err
}

// importChunk decides rows again while nothing else is being settled, and writes
// them unless they have problems by now.
func (s *Store) importChunk(ctx context.Context, chunk pendingChunk, also func(*tx)) (plan *grants.ImportPlan, problems grants.Findings, err error) {
	for try := range importTries {
		err = s.transact(ctx, txOptions{access: exclusive}, func(ctx context.Context, t *tx) (err error) {
			problems = grants.Findings{}
			facts := grants.ImportFacts{Facts: grants.NewFacts()}
			// If an unseen boundary has been settled since, its key fails the first try.
			if try > 0 || !chunk.unseen {
				if facts, err = t.readImportFacts(ctx, chunk.rows); err != nil {
					return err
				}
			}
			plan = t.rules.PlanImport(chunk.rows, facts, &problems)
			limited, holdings := t.rules.Limited(plan.Rows)
			if len(limited) > 0 {
				t.queueHoldingsRead(holdings, facts.Facts)
				t.queueAllStockRead(facts.Facts)
				if err := t.flush(ctx); err != nil {
					return err
				}
			}
			charges := t.rules.CheckLimits(limited, facts.Facts, &problems)
			switch {
			case problems.Total() == 0:
				t.queueImport(plan, charges)
				also(t)
			case try == 0 && chunk.unseen:
				return errRaced // the rows may be counted twice, having been granted since
			}
			return nil
		})
		if !raced(err) {
			break
		}
	}
	return plan, problems, err
}

func (t *tx) readImportFacts(ctx context.Context, rows []grants.ImportRow) (grants.ImportFacts, error) {
	facts := grants.ImportFacts{Facts: grants.NewFacts(), SpentBefore: map[string]int64{}}
	t.queueReceiptsRead(slices.Compact(column(rows, func(r grants.ImportRow) grants.Boundary { return r.Boundary })), facts.Facts)
	if err := t.flush(ctx); err != nil {
		return facts, err
	}
	keys := facts.SpentAgain(rows)
	if len(keys) == 0 {
		return facts, nil
	}
	var n, remaining, spent int64
	t.queueRows(`
		select k.n, b.remaining, s.spent from unnest($1::text[]) with ordinality k (key, n),
			lateral (select remaining from grantworker.user_backpack where idempotent = k.key offset 0) b,
			lateral (select coalesce(sum(quantity), 0)::bigint spent from grantworker.spends where idempotent = k.key and purpose = 'import') s`,
		[]any{keys}, []any{&n, &remaining, &spent},
		func() error { facts.Unspent[keys[n-1]], facts.SpentBefore[keys[n-1]] = remaining, spent; return nil })
	return facts, t.flush(ctx)
}

func (t *tx) queueAllStockRead(facts *grants.Facts) {
	t.queueStockRead(column(t.rules.Catalog.Items, func(i grants.Item) int64 { return i.ID }), facts)
}
