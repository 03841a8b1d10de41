package decide

import (
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
)

// A user's pass is a chain of backpack rows. Each stands for the PassTime up to its EndsAt, where
// the next one begins. So the pass ends with its last row, and needs no state of its own.

// longestPass is how far ahead a pass may end. It keeps times within 64 bits.
const longestPass = 100 * 365 * 24 * time.Hour

// passRows returns the whole chain of a user's pass.
func (d decider) passRows(h Holding) []*Line { return d.liveRows(h, d.facts.Balances[h].Rows) }

// passEnd is when a user's pass ends, or now if they have none.
func (d decider) passEnd(h Holding) time.Time {
	if rows := d.passRows(h); len(rows) > 0 {
		return rows[len(rows)-1].EndsAt
	}
	return d.facts.Now
}

// passTimeLeft is how much longer a user's pass may become.
func (d decider) passTimeLeft(h Holding) time.Duration {
	return longestPass - d.passEnd(h).Sub(d.facts.Now)
}

// passRoom is how many more units the user's pass can take.
func (d decider) passRoom(uid string, item *catalog.Item) int64 {
	return int64(d.passTimeLeft(Holding{uid, item.ID}) / item.Lasts.Duration())
}

func tooLongWords(item *catalog.Item) string {
	return item.Name + " would end more than 100 years from now"
}

// timeToRestore is the time that comes back with some of the units that the entry's refunds took of a pass.
func (e *Entry) timeToRestore(row *Line, units int64) time.Duration {
	taken := e.netDraws(row.ItemID, ForRefund)[0] // A pass is refunded from its own row alone.
	return max(taken.PassTime-time.Duration(taken.Quantity-units)*row.Lasts, 0)
}

// appendToPass puts a row that is not in the chain at its end.
func (d decider) appendToPass(row *Line, length time.Duration) {
	row.EndsAt = d.passEnd(row.holding()).Add(length)
	d.setPassTime(row, length)
}

// setPassTime ends a row that stands for no time. In the chain it would share its end
// with the row before, and stay behind when that one shrinks.
func (d decider) setPassTime(row *Line, length time.Duration) {
	if row.PassTime = length; length == 0 {
		row.EndsAt = d.facts.Now
	}
	d.plan.Passes[row.holding()] = true
}

// changePass takes off the time still to come of some of a row's units, or with negative units
// restores the time that the entry's refunds took for them. It returns the time taken off.
func (d decider) changePass(e *Entry, row *Line, units int64) time.Duration {
	change := min(time.Duration(units)*row.Lasts, row.PassTime, row.EndsAt.Sub(d.facts.Now))
	if units < 0 {
		change = -e.timeToRestore(row, -units)
	}
	if row.Remaining == 0 {
		d.appendToPass(row, -change)
		return change
	}
	end := row.EndsAt
	for _, other := range d.passRows(row.holding()) {
		if other == row || other.EndsAt.After(end) {
			d.touch(other).EndsAt = other.EndsAt.Add(-change)
		}
	}
	d.setPassTime(row, row.PassTime-change)
	return change
}
