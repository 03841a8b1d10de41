package decide

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// A refund or a take reads a user's open rows in the order of spending, and only as far as its
// units reach. If the rows that were read turn out too few, it reads again, further.

// reach is what some commands may draw of one holding.
type reach struct {
	units int64
	// beyondOwn is whether any of them may need other rows than its own order's.
	beyondOwn bool
}

// take asks for the rows that a take draws on.
func (w *wants) take(e *grants.Event) {
	for _, line := range w.rules.Expand(e.Items) {
		if h := (Holding{e.UID, line.ItemID}); w.rules.IsPass(h.ItemID) {
			w.balance(h)
		} else {
			w.reach(h, reach{line.Quantity, true})
		}
	}
}

// refund asks for the rows that a refund takes in place of the spent units of one of its order's rows.
func (w *wants) refund(e *grants.Event, entry *Entry, row *Line) {
	spent := row.Spent() > 0 && entry.reachesBalance()
	if !spent && w.ahead == nil {
		return
	}
	after := standing{whole: true}
	if part := entry.part(w.rules, e.Items); part != nil {
		after = entry.standing(w.rules, append(entry.Refunds(), &Refund{Items: part}))
	}
	// Earlier commands may leave the row less than it has now, so reading ahead does not rely on that.
	if due := w.refundedUnits(entry, after, row) - row.Refunded; due > row.Remaining || due > 0 && w.ahead != nil {
		w.reach(row.holding(), reach{due, spent})
	}
}

// reach notes whether the next command lacks rows or, in reading ahead, adds up what all would draw.
func (w *wants) reach(h Holding, r reach) {
	if w.ahead != nil {
		sum := w.ahead[h]
		w.ahead[h] = reach{sum.units + r.units, sum.beyondOwn || r.beyondOwn}
	} else if _, enough := w.nextRows(h, r.units); !enough {
		w.lacksRows = true
	}
}

// demandAhead asks for the rows that reading ahead has found lacking.
func (w *wants) demandAhead() {
	for h, r := range w.ahead {
		if _, enough := w.nextRows(h, r.units); enough || !r.beyondOwn {
			continue
		}
		// The database still has the units that the plan has drawn.
		for _, row := range w.plan.rowsOf(h) {
			r.units += max(row.stored.remaining-row.Remaining, 0)
		}
		if earlier := w.facts.Balances[h]; earlier != nil {
			r.units = max(r.units, 2*earlier.demanded)
		}
		w.facts.Balances[h], w.Demands = &Balance{demanded: r.units}, append(w.Demands, Demand{Holding: h, Total: r.units})
	}
}

// nextRows returns the first of the rows that were read of a balance, as far as some units reach.
// They are enough if they have the units, or if the user has no more.
func (d decider) nextRows(h Holding, units int64) (rows []*Line, enough bool) {
	balance := d.facts.Balances[h]
	if balance == nil {
		return nil, false
	}
	unmet := balance.demanded
	at := slices.IndexFunc(balance.Rows, func(row *Line) bool {
		if unmet -= row.stored.remaining; row.Remaining > 0 && !d.ended(row) {
			units -= row.Remaining
		}
		return units <= 0
	})
	if at < 0 {
		return balance.Rows, unmet > 0
	}
	return balance.Rows[:at+1], true
}
