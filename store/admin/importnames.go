package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// PreviewNames says what [ImportNames] would do, and writes nothing.
func PreviewNames(ctx context.Context, s *store.Store, file *importing.NameFile) (importing.NamesReport, error) {
	report, _, err := checkNames(ctx, s, file)
	return report, err
}

// ImportNames gives users who have no name the one that they had in another system. It
// costs no rename card, and settles no registration. Like [Import], it writes nothing if the
// file has any problem, and can be run again.
func ImportNames(ctx context.Context, s *store.Store, file *importing.NameFile, by action.Operator) (importing.NamesReport, error) {
	if err := by.Check(); err != nil {
		return importing.NamesReport{}, err
	}
	report, chunks, err := checkNames(ctx, s, file)
	if err != nil || report.Problems.Total() > 0 {
		return report, err
	}
	report.NewNames = 0 // From here on it counts what is really written.
	for _, names := range chunks {
		var chunk importing.NamesReport
		written, err := writeChunk(ctx, s, by, "ran an import of names from "+grants.Quote(file.Name), &report.Status,
			func(t *pg.Tx) (_ *importing.Findings, err error) {
				plan := decide.NewPlan(0)
				if plan.WantedNames, err = newNames(t, names, &chunk); err == nil && chunk.Problems.Total() == 0 {
					ledger.QueueWrite(t, plan, decide.NewFacts())
				}
				return &chunk.Problems, err
			})
		if err != nil {
			return report, fmt.Errorf("the import stopped after setting %d names; run it again to set the rest: %w", report.NewNames, err)
		} else if !written {
			break
		}
		report.NewNames += chunk.NewNames
	}
	return report, nil
}

// checkNames decides the whole file against one snapshot, and returns the chunks
// that have something to write.
func checkNames(ctx context.Context, s *store.Store, file *importing.NameFile) (report importing.NamesReport, chunks [][]decide.ImportedName, err error) {
	report.Problems = file.Problems
	names := decide.ArrangeNames(file.Rows, &report)
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.QueueIndexPlans()
		for chunk := range slices.Chunk(names, importChunk) {
			if fresh, err := newNames(t, chunk, &report); err != nil {
				return err
			} else if len(fresh) > 0 {
				chunks = append(chunks, chunk)
			}
		}
		return nil
	})
	report.Problems.Sort()
	return report, chunks, err
}

// newNames returns those of the names that are to be set, and adds what it finds to the report.
func newNames(t *pg.Tx, names []decide.ImportedName, report *importing.NamesReport) ([]decide.UserName, error) {
	var stored []decide.UserName
	var u decide.UserName
	t.QueueRows(`
		select u.* from unnest($1::text[]) id, lateral (select uid, name, name_key from grantworker.users where uid = id offset 0) u
		union all
		select u.* from unnest($2::text[]) key, lateral (select uid, name, name_key from grantworker.users where name_key = key offset 0) u`,
		[]any{pg.Column(names, func(n decide.ImportedName) string { return n.UID }), pg.Column(names, func(n decide.ImportedName) string { return n.Key })},
		[]any{&u.UID, &u.Name, &u.Key}, func() error { stored = append(stored, u); return nil })
	erased, err := t.Erased()
	if err != nil {
		return nil, err
	}
	living := slices.DeleteFunc(slices.Clone(names), func(n decide.ImportedName) bool { return erased.Has(n.UID) })
	fresh := decide.NewNames(living, stored, report)
	report.Erased += len(names) - len(living)
	report.NewNames += len(fresh)
	return fresh, nil
}
