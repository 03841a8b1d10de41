package decide

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Step is one thing that was done to an order apart from its grant.
type Step struct {
	At time.Time
	// Amendment is nil where the step made good refunds that stood already: units came back
	// to the order's rows, or the order was granted at last.
	*Amendment
	// Draws took units, or put them back.
	Draws []*Line
	// Shortfall is what a refund asked for and could not take.
	Shortfall grants.Lines
	// AfterGrant is whether the order had its backpack rows by then.
	AfterGrant bool
}

// PastBundles lists the bundles whose contents [Entry.Steps] needs among its facts.
func (e *Entry) PastBundles() (bundles []PastBundle) {
	if slices.ContainsFunc(e.Refunds(), func(r *Refund) bool { return r.Items != nil }) {
		for _, bundle := range e.Bundles {
			bundles = append(bundles, PastBundle{e.CatalogVersion, bundle.ItemID})
		}
	}
	return bundles
}

// Steps retraces a whole entry's refunds and reversals. A shortfall leaves out the units that had
// ended or been taken by then, so later has to hold the takes and expiries since.
func (e *Entry) Steps(rules *catalog.Rules, contents map[PastBundle]grants.Lines, later []Line) []Step {
	var (
		d        = decider{rules: rules, facts: &Facts{Contents: contents}}
		steps    = e.splitSteps()
		refunds  Refunds
		refunded = map[int64]int64{}
	)
	for i := range steps {
		step := &steps[i]
		if step.Amendment != nil {
			refunds = refunds.after(*step.Amendment, step.At)
		}
		stands := e.standing(rules, refunds)
		for _, row := range e.Rows() {
			before := refunded[row.ItemID]
			refunded[row.ItemID] = d.refundedUnits(e, stands, row)
			due := refunded[row.ItemID] - before - step.taken(row)
			if short := min(due, refunded[row.ItemID]-settledBy(row, step.At, steps[i+1:], later)); short > 0 && step.AfterGrant {
				step.Shortfall = append(step.Shortfall, grants.Line{ItemID: row.ItemID, Quantity: short})
			}
		}
	}
	return steps
}

func (e *Entry) splitSteps() (steps []Step) {
	granted, open := false, false
	for _, l := range e.Lines {
		isDraw := l.Quantity != 0 && (l.Purpose == ForRefund || l.Purpose == ForBuy)
		if l.Amendment != nil || isDraw && !(open && steps[len(steps)-1].At.Equal(l.At)) {
			steps, open = append(steps, Step{At: l.At, Amendment: l.Amendment, AfterGrant: granted}), true
		}
		if isDraw {
			steps[len(steps)-1].Draws = append(steps[len(steps)-1].Draws, l)
		} else if l.IsRow() {
			granted, open = true, false
		}
	}
	return steps
}

// taken is what the step took back in the name of a backpack row.
func (s *Step) taken(row *Line) int64 {
	return sumOf(s.Draws, func(l *Line) bool { return l.Purpose == ForRefund }).Of(row.ItemID)
}

// settledBy is how much of a row counted as taken back at a time: today's figure, less what came since.
func settledBy(row *Line, at time.Time, laterSteps []Step, later []Line) int64 {
	units := row.Revoked + row.Expired
	for i := range laterSteps {
		units -= laterSteps[i].taken(row)
	}
	for _, l := range later {
		if l.From == row.Boundary && l.ItemID == row.ItemID && l.At.After(at) && (l.Purpose == ForTake || l.Purpose == ForExpiry) {
			units -= l.Quantity
		}
	}
	return units
}
