package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// give adds a backpack row to an entry. validUntil is the event's own end, if it has one.
func (d decider) give(e *Entry, what grants.Line, at, countsAt, validUntil time.Time) *Line {
	row := e.add(Line{At: at, ItemID: what.ItemID, Quantity: what.Quantity, Remaining: what.Quantity, CountsAt: countsAt})
	switch item := d.rules.Item(what.ItemID); {
	case item.Kind == catalog.Pass:
		row.Lasts = item.Lasts.Duration()
		d.appendToPass(row, time.Duration(row.Quantity)*row.Lasts)
		d.closeEnded(e, row.holding())
	case item.Kind == catalog.Consumable:
		row.EndsAt = OwnEnd(item, at, validUntil)
	}
	return d.touch(row)
}

// OwnEnd is the end of a consumable's row that is given at a time, or zero.
func OwnEnd(item *catalog.Item, at, validUntil time.Time) time.Time {
	if item.Lasts > 0 {
		return earlier(at.Add(item.Lasts.Duration()), validUntil)
	}
	return validUntil
}

// draw takes units from a backpack row, or with negative units puts them back, and
// records that as a line of the entry.
func (d decider) draw(e *Entry, row *Line, units int64, purpose Purpose) *Line {
	line := Line{At: d.facts.Now, ItemID: row.ItemID, Quantity: units, Purpose: purpose, From: row.Boundary}
	if units < 0 {
		d.closeIfEnded(e, row)
	}
	switch {
	case purpose == ForExpiry:
		row.Expired += units
	case purpose.Spends():
		d.note(Change{Holding: row.holding(), CountsAt: row.CountsAt, Spent: units})
	case row.Lasts > 0:
		line.PassTime = d.changePass(e, row, units)
	}
	d.touch(row).Remaining -= units
	return e.addDraw(line)
}

// drawOrder returns the live rows that some units would be drawn from, and perhaps more.
// It goes in the order of spending, but from the end of a pass.
func (d decider) drawOrder(h Holding, units int64) []*Line {
	if d.rules.IsPass(h.ItemID) {
		rows := d.passRows(h)
		slices.Reverse(rows)
		return rows
	}
	read, _ := d.nextRows(h, units)
	return d.liveRows(h, read)
}

// drawAcross calls take for one live row after another, until it has had the units or there are no more.
func (d decider) drawAcross(e *Entry, h Holding, units int64, take func(row *Line, units int64)) {
	d.closeEnded(e, h)
	for _, row := range d.drawOrder(h, units) {
		if n := min(units, row.Remaining); n > 0 {
			take(row, n)
			units -= n
		}
	}
}

// passed reports whether an end has come.
func (d decider) passed(end time.Time) bool { return !end.IsZero() && !end.After(d.facts.Now) }

func (d decider) ended(row *Line) bool { return d.passed(row.End(d.rules)) }

// closeIfEnded takes an ended row out of the open ones. Its units are gone either
// way; this spares later reads the row, and gives the history its line.
func (d decider) closeIfEnded(e *Entry, row *Line) {
	if row.Remaining > 0 && d.ended(row) {
		// An import may bring a row that had ended before it was made.
		d.draw(e, row, row.Remaining, ForExpiry).At = slices.MaxFunc([]time.Time{row.At, row.End(d.rules)}, time.Time.Compare)
	}
}

// closeEnded closes the ended rows that came with a balance.
func (d decider) closeEnded(e *Entry, h Holding) {
	if balance := d.facts.Balances[h]; balance != nil {
		for _, row := range balance.Ended {
			d.closeIfEnded(e, row)
		}
		balance.Ended = nil
	}
}

// touch has the plan store a row's changes.
func (d decider) touch(row *Line) *Line {
	if !row.touched {
		row.touched, d.plan.Rows = true, append(d.plan.Rows, row)
	}
	return row
}

// rowsOf returns the new and changed rows of a holding.
func (p *Plan) rowsOf(h Holding) []*Line {
	// Few batches come here, so the plan's rows are sorted by holding only when one does.
	for ; p.sorted < len(p.Rows); p.sorted++ {
		row := p.Rows[p.sorted]
		p.byHolding[row.holding()] = append(p.byHolding[row.holding()], row)
	}
	return p.byHolding[h]
}

// liveRows returns those of a holding's rows, among some that were read and the plan's own, that
// have units left and have not ended. What ends soonest comes first, and then the oldest.
func (d decider) liveRows(h Holding, read []*Line) []*Line {
	rows := slices.DeleteFunc(slices.Concat(read, d.plan.rowsOf(h)), func(row *Line) bool { return row.Remaining == 0 || d.ended(row) })
	never := time.Unix(1<<40, 0)
	slices.SortFunc(rows, func(a, b *Line) int {
		return cmp.Or(cmp.Or(a.End(d.rules), never).Compare(cmp.Or(b.End(d.rules), never)), a.At.Compare(b.At),
			cmp.Compare(a.Source, b.Source), a.Place.Compare(b.Place))
	})
	return slices.Compact(rows)
}
