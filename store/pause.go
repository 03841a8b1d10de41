package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// PauseTarget is a source or an item, never both.
type PauseTarget struct {
	Source string `json:"source,omitempty"`
	ItemID int64  `json:"item_id,omitzero"`
}

func (p PauseTarget) String() string {
	if p.Source != "" {
		return "the source " + p.Source
	}
	return fmt.Sprintf("item %d", p.ItemID)
}

// Pause parks the events of a source, or those that would give an item, on all
// replicas from the moment it returns. It reports false if they were paused already.
func (s *Store) Pause(ctx context.Context, target PauseTarget, by Operator) (changed bool, err error) {
	return s.switchPause(ctx, target, by, true)
}

// Resume ends a pause, after which the workers release what it parked. It
// reports false if there was none.
func (s *Store) Resume(ctx context.Context, target PauseTarget, by Operator) (changed bool, err error) {
	return s.switchPause(ctx, target, by, false)
}

func (s *Store) switchPause(ctx context.Context, target PauseTarget, by Operator, pause bool) (changed bool, err error) {
	if err := by.check(); err != nil {
		return false, err
	}
	err = s.changeRules(ctx, func(_ context.Context, t *tx) (bool, error) {
		source, paused, err := t.findPause(target)
		if changed = err == nil && paused != pause; !changed {
			return false, err
		}
		action := Action{Verb: "pause", Summary: "paused " + target.String(), Source: target.Source, ItemID: target.ItemID}
		if pause {
			t.queued.Queue(`insert into grantworker.pauses (source, item_id, paused_by) values (nullif($1, 0), nullif($2::bigint, 0), $3)`,
				source, target.ItemID, by.Name)
		} else {
			action.Verb, action.Summary = "resume", "resumed "+target.String()
			t.queued.Queue(`delete from grantworker.pauses where source = $1 or item_id = $2`, source, target.ItemID)
		}
		t.queueActions(by, action)
		return true, nil
	})
	return changed && err == nil, err
}

func (t *tx) findPause(target PauseTarget) (number int32, paused bool, err error) {
	if err := t.needCatalog(); err != nil {
		return 0, false, err
	}
	switch source := t.rules.Source(target.Source); {
	case (target.Source == "") == (target.ItemID == 0):
		return 0, false, RequestError("name either a source or an item")
	case source != nil:
		return source.Number, t.rules.PausedSources[source.Number], nil
	case target.Source == grants.TypeRefund:
		return 0, false, RequestError("refund is not a source, and a pause never holds a refund")
	case target.Source != "":
		return 0, false, t.unknownSource(target.Source)
	case t.rules.Item(target.ItemID) == nil && !t.rules.PausedItems[target.ItemID]:
		return 0, false, requestErrorf("the catalog has no item %d; `grantworker catalog show` lists them", target.ItemID)
	}
	return 0, t.rules.PausedItems[target.ItemID], nil
}

func (t *tx) unknownSource(name string) error {
	names := column(append(grants.BuiltInSources(), t.rules.Catalog.Sources...), func(s grants.Source) string { return s.Name })
	return requestErrorf("there is no source named %s; the sources are %s", grants.Quote(name), strings.Join(names, ", "))
}
