package admin

import (
	"context"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Pause parks the events of a source, or those that would give an item, on all
// replicas from the moment it returns. It reports false if they were paused already.
func Pause(ctx context.Context, s *store.Store, target action.PauseTarget, by action.Operator) (changed bool, err error) {
	return switchPause(ctx, s, target, by, true)
}

// Resume ends a pause, after which the workers release what it parked. It
// reports false if there was none.
func Resume(ctx context.Context, s *store.Store, target action.PauseTarget, by action.Operator) (changed bool, err error) {
	return switchPause(ctx, s, target, by, false)
}

func switchPause(ctx context.Context, s *store.Store, target action.PauseTarget, by action.Operator, pause bool) (changed bool, err error) {
	if err := by.Check(); err != nil {
		return false, err
	}
	err = changeRules(ctx, s, func(t *pg.Tx) (bool, error) {
		source, paused, err := findPause(t, target)
		if changed = err == nil && paused != pause; !changed {
			return false, err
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
		return true, nil
	})
	return changed && err == nil, err
}

func findPause(t *pg.Tx, target action.PauseTarget) (number int32, paused bool, err error) {
	switch source := t.Rules.Source(target.Source); {
	case (target.Source == "") == (target.ItemID == 0):
		return 0, false, store.RequestError("name either a source or an item")
	case source != nil:
		return source.Number, t.Rules.PausedSources[source.Number], nil
	case target.Source == grants.TypeRefund:
		return 0, false, store.RequestError("refund is not a source, and a pause never holds a refund")
	case target.Source != "":
		return 0, false, unknownSource(t.Rules, target.Source)
	case t.Rules.Item(target.ItemID) == nil && !t.Rules.PausedItems[target.ItemID]:
		return 0, false, store.RequestErrorf("the catalog has no item %d; `grantworker catalog show` lists them", target.ItemID)
	}
	return 0, t.Rules.PausedItems[target.ItemID], nil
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
