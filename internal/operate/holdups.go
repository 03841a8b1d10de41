package operate

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
)

// wait is the time between an event's arrival and its settling. until is zero
// while the event is still parked.
type wait struct {
	source       string
	items        []int64
	since, until time.Time
}

func (s *story) waitFor(source string, lines []grants.Line, since, until time.Time) {
	if reward := s.Rules.Reward(source); reward != nil {
		lines = slices.Concat(lines, reward.Items)
	}
	w := wait{source: source, since: since, until: until}
	for _, line := range lines {
		w.items = append(w.items, line.ItemID)
		if item := s.Rules.Item(line.ItemID); item != nil {
			for _, part := range item.Contains {
				w.items = append(w.items, part.ItemID)
			}
		}
	}
	s.waits = append(s.waits, w)
}

// overlaps reports whether the wait overlaps a period. until is zero if that has not ended.
func (w wait) overlaps(since, until time.Time) bool {
	return (w.until.IsZero() || since.Before(w.until)) && (until.IsZero() || w.since.Before(until))
}

// causesOfWaits picks the pauses that an event waited through, with their ends, the
// catalog that an event waited for, and the imports that may have brought one.
func (s *story) causesOfWaits() (picked []action.Record) {
	ends := map[action.PauseTarget]action.Record{}
	var nextCatalog time.Time
	for _, a := range s.RuleActions { // newest first
		switch target := (action.PauseTarget{Source: a.Source, ItemID: a.ItemID}); a.Verb {
		case "resume":
			ends[target] = a
		case "pause":
			end, ended := ends[target]
			if slices.ContainsFunc(s.waits, func(w wait) bool {
				return (w.source == a.Source || slices.Contains(w.items, a.ItemID)) && w.overlaps(a.At, end.At)
			}) {
				if picked = append(picked, a); ended {
					picked = append(picked, end)
				}
			}
		case "import":
			if slices.ContainsFunc(s.Entries, func(r *decide.Entry) bool { return r.Imported }) {
				picked = append(picked, a)
			}
		case "apply":
			if slices.ContainsFunc(s.waits, func(w wait) bool {
				return w.since.Before(a.At) && a.At.Before(w.until) && (nextCatalog.IsZero() || w.until.Before(nextCatalog))
			}) {
				picked = append(picked, a)
			}
			nextCatalog = a.At
		}
	}
	return picked
}
