package decide

import (
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// A refund with no source means a purchase. If its id is no purchase's but a declared
// source's, its sender has probably left the source out, and it parks as a conflict.
// It writes its receipt all the same, so that it wins if the purchase does come.
// Dismissing the parked refund removes that receipt again.

// NoSuchPurchase begins the sentence of such a conflict.
const NoSuchPurchase = "no purchase has the id"

// namesakes returns the boundaries that a refund would reach if it named a declared source.
func namesakes(rules *catalog.Rules, e *grants.Event) (boundaries []grants.Boundary) {
	if !e.Amends() || e.ByOperator || e.Source != "" {
		return nil
	}
	for _, source := range rules.Catalog.Sources {
		boundaries = append(boundaries, grants.Boundary{Source: source.Number, BusinessID: e.ID})
	}
	return boundaries
}

// missingSource names the declared source that a refund seems to mean, in a sentence.
// The entry is that of the refund's own boundary, and may be nil.
func (d decider) missingSource(e *grants.Event, own grants.Boundary, entry *Entry) string {
	if entry != nil && !entry.AwaitsOrder() || d.claimed(own) {
		return ""
	}
	for _, b := range namesakes(d.rules, e) {
		if other := d.entry(b); other != nil && !other.AwaitsOrder() || d.claimed(b) {
			return NoSuchPurchase + fmt.Sprintf(` %s, but an event of the source %s has; add "source":%[2]q, or "source":"purchase"`,
				grants.Quote(e.ID), d.rules.SourceName(b.Source))
		}
	}
	return ""
}

// claimed reports whether an order is parked under the boundary.
func (d decider) claimed(b grants.Boundary) bool {
	return len(d.facts.Claimants[b])+len(d.plan.claimants[b]) > 0
}
