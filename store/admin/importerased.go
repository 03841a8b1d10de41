package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// hideErased gives erased users' rows the ids that they would have if the import had come first, and counts them.
// Without a receipt, a replay of such an order would be refused, and paid back. It takes out those that have one.
func hideErased(ctx context.Context, s *store.Store, file *importing.File) (erased int, err error) {
	var (
		hidden = map[int]importing.Row{}
		facts  = decide.NewFacts()
	)
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		set, err := t.Erased()
		if err != nil || set.Len() == 0 {
			return err
		}
		var forms []grants.Boundary
		for i, row := range file.Rows {
			if !set.Has(row.UID) {
				continue
			}
			if strings.Contains(row.BusinessID, row.UID) {
				row.BusinessID = set.HiddenID(t.Rules.SourceName(row.Source), row.BusinessID)
			}
			row.UID = set.Pseudonym(row.UID)
			hidden[i], forms = row, append(forms, file.Rows[i].Boundary, row.Boundary)
		}
		slices.SortFunc(forms, grants.Boundary.Compare)
		t.QueueIndexPlans()
		ledger.QueueRead(t, decide.Needs{Receipts: slices.Compact(forms)}, facts)
		return nil
	})
	if err != nil || len(hidden) == 0 {
		return 0, err
	}
	kept := file.Rows[:0]
	for i, row := range file.Rows {
		if other, ofErased := hidden[i]; !ofErased {
			kept = append(kept, row)
		} else if facts.Entries[row.Boundary] == nil && facts.Entries[other.Boundary] == nil {
			kept = append(kept, other)
		}
	}
	file.Rows = kept
	return len(hidden), nil
}
