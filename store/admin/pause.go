package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Pause parks the events of sources, or those that would give items, on all
// replicas from the moment it returns. It pauses all of the targets or none, and
// returns those that were not paused already.
func Pause(ctx context.Context, s *store.Store, by action.Operator, targets ...action.PauseTarget) (changed []action.PauseTarget, err error) {
	return switchPauses(ctx, s, by, targets, true)
}

// Resume ends pauses, after which the workers release what they parked. It resumes
// all of the targets or none, and returns those that were paused.
func Resume(ctx context.Context, s *store.Store, by action.Operator, targets ...action.PauseTarget) (changed []action.PauseTarget, err error) {
	return switchPauses(ctx, s, by, targets, false)
}

func switchPauses(ctx context.Context, s *store.Store, by action.Operator, targets []action.PauseTarget, pause bool) (changed []action.PauseTarget, err error) {
	if err := by.Check(); err != nil {
		return nil, err
	}
	err = changeRules(ctx, s, func(t *pg.Tx) (bool, error) {
		changed = nil // The transaction may be tried again.
		for _, target := range targets {
			source, paused, err := findPause(t, target)
			if err != nil {
				return false, err
			}
			if paused == pause || slices.Contains(changed, target) {
				continue
			}
			record := action.Record{Verb: "pause", Summary: "paused " + target.String(), Source: target.Source, ItemID: target.ItemID}
			if pause {
				t.Queue(`insert into grantworker.pauses (source, item_id, paused_by) values (nullif($1, 0), nullif($2::bigint, 0), $3)`,
					source, target.ItemID, by.Name)
			} else {
				record.Verb, record.Summary = "resume", "resumed "+target.String()
				t.Queue(`delete from grantworker.pauses where source = $1 or item_id = $2`, source, target.ItemID)
			}
			action.Queue(t, by, record)
			changed = append(changed, target)
		}
		return len(changed) > 0, nil
	})
	if err != nil {
		return nil, err
	}
	return changed, nil
}

func findPause(t *pg.Tx, target action.PauseTarget) (number int32, paused bool, err error) {
	switch source := t.Rules.Source(target.Source); {
	case (target.Source == "") == (target.ItemID == 0):
		return 0, false, store.RequestError("name either a source or an item")
	case source != nil:
		return source.Number, t.Rules.PausedSources[source.Number], nil
	case grants.Amends(target.Source):
		return 0, false, store.RequestErrorf("%s is not a source; a pause never holds a refund, and holds a reversal by its order's source or items", target.Source)
	case target.Source != "":
		return 0, false, unknownSource(t.Rules, target.Source)
	case t.Rules.Item(target.ItemID) == nil && !t.Rules.PausedItems[target.ItemID]:
		return 0, false, unknownItem(target.ItemID)
	}
	return 0, t.Rules.PausedItems[target.ItemID], nil
}

func unknownItem(id int64) error {
	return store.RequestErrorf("the catalog has no item %d; `grantworker catalog show` lists them", id)
}

func unknownSource(rules *catalog.Rules, name string) error {
	names := pg.Column(append(catalog.BuiltInSources(), rules.Catalog.Sources...), func(s catalog.Source) string { return s.Name })
	return store.RequestErrorf("there is no source named %s; the sources are %s", grants.Quote(name), strings.Join(names, ", "))
}

// changeRules runs fn while nothing else is being settled. If fn reports a change,
// no replica settles under the old rules once this has returned.
func changeRules(ctx context.Context, s *store.Store, fn func(*pg.Tx) (changed bool, err error)) error {
	return s.DB.RunWithRules(ctx, pg.Options{Access: pg.Exclusive, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		changed, err := fn(t)
		if changed {
			t.QueueNewRules()
		}
		return err
	})
}
