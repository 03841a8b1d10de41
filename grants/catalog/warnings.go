package catalog

import (
	"fmt"
	"slices"
	"time"
)

// Warnings name the orders that next would refuse, although its file may not show it at a glance.
func (r *Rules) Warnings(next Catalog, now time.Time) (warnings []string) {
	after := NewRules(next)
	for _, item := range next.Items {
		if r.Item(item.ID) == nil && !item.Retired && item.ended(now) {
			warnings = append(warnings, fmt.Sprintf("%s has already ended, at %s, so its orders are refused; that date cannot move later on",
				item.label(), timeWords(item.ValidUntil)))
		}
		for _, id := range item.required() {
			switch part := after.Item(id); {
			case item.Retired:
			case part.Retired:
				warnings = append(warnings, fmt.Sprintf("%s is always refused, since it requires the retired %s; %s", item.label(), part.label(), bundleAdvice))
			case !part.ValidUntil.IsZero() && len(item.Contains) > 1:
				warnings = append(warnings, fmt.Sprintf("%s is refused from %s on, since it requires %s, which ends then; %s",
					item.label(), timeWords(part.ValidUntil), part.label(), bundleAdvice))
			}
		}
	}
	return warnings
}

const bundleAdvice = "make that entry optional, take it out, or retire the bundle"

// blocksBundle reports whether a retired item keeps a live bundle from being granted.
func (r *Rules) blocksBundle(partID, bundleID int64) bool {
	part, bundle := r.Item(partID), r.Item(bundleID)
	return part != nil && part.Retired && bundle != nil && !bundle.Retired && slices.Contains(bundle.required(), partID)
}
