package store_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// modelRow is what one order gave of one item. Its units end as soon as their time has come.
type modelRow struct {
	order                        *modelOrder
	item, at, ends               int
	quantity, remaining, expired int
	// refunded is what stands refunded. own, borrowed and taken are what was recovered: by its refunds
	// from the row itself and from each of its lenders, and by an operator's take.
	refunded, own, taken int
	lenders              []*modelRow
	borrowed             map[*modelRow]int
	// A pass has the time of one unit, the time that it has left, and the time that its refunds removed.
	lasts, left, removed int
}

func (r *modelRow) revoked() int {
	units := r.own + r.taken
	for _, n := range r.borrowed {
		units += n
	}
	return units
}

// owed is negative if more was recovered than stands refunded.
func (r *modelRow) owed() int { return r.refunded - r.revoked() - r.expired }

func (i *modelItem) isConsumable() bool { return !i.badge && !i.pass && i.contains == nil }

func (m *model) passed(end int) bool { return end > 0 && end <= m.now }

// end is when a row's units end. A pass's row ends once it and those before it are used up.
func (m *model) end(row *modelRow) int {
	if row.lasts == 0 {
		return row.ends
	}
	end := m.now
	for _, other := range m.passes[:slices.Index(m.passes, row)+1] {
		if other.order.uid == row.order.uid {
			end += other.left
		}
	}
	return end
}

func (m *model) advance(seconds int) {
	used := map[string]int{}
	for _, row := range m.passes {
		n := min(row.left, seconds-used[row.order.uid])
		row.left -= n
		used[row.order.uid] += n
	}
	m.now += seconds
	m.sweep()
}

func (m *model) sweep() {
	for _, row := range m.rows {
		if m.passed(row.ends) || row.lasts > 0 && row.left == 0 {
			row.expired, row.remaining = row.expired+row.remaining, 0
		}
	}
	m.passes = slices.DeleteFunc(m.passes, func(row *modelRow) bool { return row.left == 0 })
}

// units has a user's row of each unit, in the order in which they go: what ends
// soonest, then the oldest, and rows of one time by source and id. A pass goes from its end.
func (m *model) units(uid string, item int) (units []*modelRow) {
	for _, row := range m.rows {
		if row.order.uid == uid && row.item == item {
			units = append(units, slices.Repeat([]*modelRow{row}, row.remaining)...)
		}
	}
	slices.SortFunc(units, func(a, b *modelRow) int {
		return cmp.Or(slices.Index(m.passes, b)-slices.Index(m.passes, a), cmp.Or(a.ends, math.MaxInt)-cmp.Or(b.ends, math.MaxInt),
			a.at-b.at, m.sources[a.order.source]-m.sources[b.order.source], strings.Compare(a.order.id, b.order.id))
	})
	return units
}

// contents is what one of an item stands for.
func (m *model) contents(id int) map[int]int {
	if item := m.items[id]; item != nil && item.contains != nil {
		return summed(item.contains)
	}
	return map[int]int{id: 1}
}

// out counts an item's units for everybody or, given a user, for them in the period of a time.
func (m *model) out(uid string, item, at int) (n int) {
	counts := func(o *modelOrder) bool {
		return uid == "" || o.uid == uid && (!m.items[item].daily || o.countsAt/modelDay == at/modelDay)
	}
	for _, row := range m.rows {
		if row.item == item && counts(row.order) {
			n += row.quantity - row.revoked()
		}
	}
	for _, o := range m.orders {
		if counts(o) {
			n += o.bundles[item]
		}
	}
	return n
}

// limit names the cap or the stock that has no room for the units.
func (m *model) limit(uid string, wanted map[int]int, at int) (reason string) {
	for id, n := range wanted {
		switch item := m.items[id]; {
		case n == 0:
		case item.cap > 0 && m.out(uid, id, at)+n > item.cap:
			return "limit_reached"
		case item.stock > 0 && m.out("", id, at)+n > item.stock:
			reason = "sold_out"
		}
	}
	return reason
}

func (m *model) refusal(uid string, wanted map[int]int, at, until int) string {
	reason := m.limit(uid, wanted, at)
	for id := range wanted {
		if item := m.items[id]; item.retired {
			return "retired"
		} else if item.isConsumable() && (m.passed(until) || m.passed(item.validUntil)) {
			reason = "expired"
		}
	}
	return reason
}

// fit returns what an order may be given, or why it may not.
func (m *model) fit(uid string, named map[int]int, at, until int) (given map[int]int, refusal string) {
	given, all := map[int]int{}, maps.Clone(named)
	var optional [][2]int
	for id, n := range named {
		for part, each := range m.contents(id) {
			if part == m.items[id].optional {
				optional = slices.Repeat([][2]int{{part, each}}, n)
			} else {
				given[part] += each * n
			}
		}
	}
	maps.Copy(all, given)
	if refusal = m.refusal(uid, all, at, until); refusal != "" {
		return nil, refusal
	}
	for _, line := range optional {
		if m.refusal(uid, map[int]int{line[0]: given[line[0]] + line[1]}, at, until) == "" {
			given[line[0]] += line[1]
		} else {
			m.seen["left out"]++
		}
	}
	return given, ""
}

func (m *model) give(o *modelOrder, named, given map[int]int) {
	for id, n := range named {
		if o.contents[id] = m.contents(id); given != nil && m.items[id].contains != nil {
			o.bundles[id] = n
		}
	}
	for _, id := range slices.Sorted(maps.Keys(given)) {
		item := m.items[id]
		row := &modelRow{order: o, item: id, at: m.now, quantity: given[id], remaining: given[id], borrowed: map[*modelRow]int{}}
		if item.pass {
			row.lasts, row.left, m.passes = item.lasts, item.lasts*row.quantity, append(m.passes, row)
		}
		for _, end := range []int{o.until, item.validUntil, min(item.lasts, 1) * (m.now + item.lasts)} {
			if end > 0 && item.isConsumable() {
				row.ends = min(cmp.Or(row.ends, end), end)
			}
		}
		o.rows, m.rows = append(o.rows, row), append(m.rows, row)
	}
}
