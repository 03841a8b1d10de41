package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The model moves units one at a time.

type modelRefund struct {
	id string
	// items is nil for the whole order.
	items                map[int]int
	byOperator, reversed bool
	reinstatedAt         int
}

func (r *modelRefund) stands() bool { return !r.reversed && r.reinstatedAt == 0 }

func (o *modelOrder) refundNamed(id string) *modelRefund {
	if at := slices.IndexFunc(o.refunds, func(r *modelRefund) bool { return r.id == id && !r.byOperator }); at >= 0 {
		return o.refunds[at]
	}
	return nil
}

// kept is what does not stand refunded of the ordered items, if some refunds are undone.
func (o *modelOrder) kept(undone ...*modelRefund) map[int]int {
	kept := map[int]int{}
	maps.Copy(kept, o.asked)
	if len(kept) == 0 {
		kept[0] = 1 // This stands for whatever the order may turn out to be.
	}
	for _, r := range o.refunds {
		for item := range kept {
			if r.stands() && !slices.Contains(undone, r) {
				if kept[item] -= r.items[item]; kept[item] <= 0 || r.items == nil {
					delete(kept, item)
				}
			}
		}
	}
	return kept
}

func (o *modelOrder) refunded() bool { return len(o.kept()) == 0 }

// refundedOf is how much of a row the kept items do not account for.
func (o *modelOrder) refundedOf(row *modelRow, kept map[int]int) int {
	units := row.quantity
	for item, n := range kept {
		units -= n * o.contents[item][row.item]
	}
	return max(units, 0)
}

func (o *modelOrder) outcome() string {
	switch {
	case o.reason != "":
		return "refused " + o.reason
	case o.refunded():
		return "revoked"
	case slices.ContainsFunc(o.refunds, (*modelRefund).stands):
		return "partly_revoked"
	case !o.arrived:
		return "reinstated"
	}
	return "granted"
}

// part cuts a refund's items to what was ordered, and is nil if that is everything.
func (o *modelOrder) part(lines [][2]int) (part map[int]int, lacking bool) {
	part = summed(lines)
	for item, n := range part {
		part[item], lacking = min(n, o.asked[item]), lacking || o.asked[item] == 0
	}
	if len(part) == 0 || maps.Equal(part, o.asked) {
		return nil, false
	}
	return part, lacking
}

// owner is whose order a refund means, judging also by the parked orders.
func (m *model) owner(e modelEvent, o *modelOrder) (uid string, isClear bool) {
	users := map[string]bool{}
	for _, p := range m.parked {
		if p.event.typ == e.source && p.event.businessID() == e.id && p.event.garbage == "" {
			uid, users[p.event.uid] = p.event.uid, true
		}
	}
	if e.uid != "" {
		return e.uid, o.uid != "" || len(users) == 0 || users[e.uid]
	}
	uid = cmp.Or(o.uid, uid)
	delete(users, uid)
	return uid, len(users) == 0
}

func (m *model) refund(e modelEvent, o *modelOrder) string {
	part, lacking := o.part(e.items)
	earlier := o.refundNamed(e.refundID)
	owner, isClear := m.owner(e, o)
	switch {
	case e.byOperator && slices.ContainsFunc(o.refunds, func(r *modelRefund) bool { return r.byOperator && r.stands() }):
		return "duplicate"
	case e.byOperator:
	case earlier != nil && maps.Equal(earlier.items, part) && (e.refundID != "" || earlier.reinstatedAt == 0 || e.sent <= earlier.reinstatedAt):
		return "duplicate"
	case isClear && part != nil && !o.arrived:
		return "parked waiting"
	case isClear && part != nil && !lacking && e.refundID == "":
		return "parked malformed"
	case !isClear || lacking || earlier != nil:
		return "parked conflict"
	}
	before := o.kept()
	o.uid, o.refunds = owner, append(o.refunds, &modelRefund{id: e.refundID, items: part, byOperator: e.byOperator})
	if m.takeBack(o, before); o.source == "exchange" {
		m.repay(o)
	}
	if o.refunded() {
		return m.record(o, "revoked")
	}
	return m.record(o, "partly_revoked")
}

// takeOne removes a unit, and returns the time of a pass that went with it.
func (r *modelRow) takeOne() int {
	seconds := min(r.lasts, r.left)
	r.remaining, r.left = r.remaining-1, r.left-seconds
	return seconds
}

func (m *model) takeBack(o *modelOrder, keptBefore map[int]int) {
	kept, complete := o.kept(), true
	for _, row := range o.rows {
		for row.refunded < o.refundedOf(row, kept) {
			row.refunded++
			seconds := 0
			switch others := m.units(o.uid, row.item); {
			case row.remaining > 0:
				seconds = row.takeOne()
				row.own, row.removed = row.own+1, row.removed+seconds
			case row.owed() <= 0:
			case len(others) == 0 || o.source == "campaign":
				complete = false
			default:
				m.seen["taken from the balance"]++
				others[0].takeOne()
				if row.borrowed[others[0]]++; !slices.Contains(row.lenders, others[0]) {
					row.lenders = append(row.lenders, others[0])
				}
			}
			complete = complete && seconds == row.lasts
		}
	}
	for item, n := range o.bundles {
		if complete {
			o.bundles[item] = max(n-(keptBefore[item]-kept[item]), 0)
		}
	}
	m.sweep()
}

// repay returns the price of the whole units that came back, starting with what was paid last.
func (m *model) repay(o *modelOrder) {
	bought := slices.Collect(maps.Values(o.asked))[0]
	back := bought
	for _, row := range o.rows {
		units := row.quantity - max(row.owed(), 0)
		if row.lasts > 0 {
			units = row.removed / row.lasts
		}
		for item := range o.asked {
			// The copies that stay bought have to account for all that did not come back.
			for (bought-back)*o.contents[item][row.item] < row.quantity-units {
				back--
			}
		}
	}
	due := map[int]int{}
	for _, row := range o.paidBy {
		due[row.item] += back
	}
	for _, row := range slices.Backward(o.paidBy) {
		if due[row.item] -= bought; due[row.item] >= 0 {
			m.seen["repaid"]++
			m.refill(row)
		}
	}
	m.sweep()
}

// refill gives a row a unit that was spent from it. Its own refunds have the first claim on that.
func (m *model) refill(row *modelRow) {
	m.changed = append(m.changed, row.order)
	switch {
	case row.owed() > 0 && row.order.source != "exchange":
		m.seen["covered a refund"]++
		row.own++
	case row.revoked() > row.own+row.taken:
		m.seen["passed a unit on"]++
		row.own++
		m.returnBorrowed(row)
	default:
		row.remaining++
	}
}

func (m *model) returnBorrowed(row *modelRow) {
	for _, lender := range slices.Backward(row.lenders) {
		if row.borrowed[lender] > 0 {
			m.seen["returned to another row"]++
			row.borrowed[lender]--
			m.refill(lender)
			return
		}
	}
}

func (m *model) reverse(e modelEvent, o *modelOrder) string {
	undone := slices.DeleteFunc(slices.Clone(o.refunds), func(r *modelRefund) bool { return !r.stands() })
	switch r := o.refundNamed(e.refundID); {
	case e.byOperator && len(undone) == 0 && o.reason == "", !e.byOperator && r != nil && r.reversed:
		return "duplicate"
	case o.source == "exchange", o.source == "campaign" && m.closed[strings.Split(o.id, ":")[0]]:
		return "parked blocked"
	case !e.byOperator && r == nil:
		return "parked waiting"
	case !e.byOperator:
		undone = []*modelRefund{r}
	}
	undo := func() {
		for _, r := range undone {
			if r.reversed = !e.byOperator; e.byOperator {
				r.reinstatedAt = m.now
			}
		}
	}
	kept := o.kept(undone...)
	if o.reason == "refunded" && len(kept) > 0 || o.reason != "" && e.byOperator {
		return m.decideAgain(e, o, undo)
	}
	if reason := m.noRoom(o, kept); reason != "" {
		return "parked " + reason
	}
	undo()
	m.putBack(o, kept)
	return m.record(o, "reinstated")
}

func (m *model) decideAgain(e modelEvent, o *modelOrder, undo func()) string {
	if m.retired[o.source] {
		return "parked unknown_type"
	} else if reason := m.holdup(o.source, o.countsAt, o.asked); reason != "" {
		return "parked " + reason
	}
	given, refusal := m.fit(o.uid, o.asked, o.countsAt, o.until)
	if refusal == "limit_reached" || refusal == "sold_out" || refusal != "" && e.byOperator {
		return "parked blocked"
	}
	undo()
	m.give(o, o.asked, given)
	m.takeBack(o, o.asked)
	return m.conclude(o, refusal)
}

// surplus is what a row's refunds have beyond what would stand refunded. Its own units stay if they have ended.
func (m *model) surplus(row *modelRow, refunded int) (own, borrowed int) {
	if !m.passed(row.ends) {
		own = max(row.own-refunded, 0)
	}
	return own, min(max(row.revoked()+row.expired-own-refunded, 0), row.revoked()-row.own-row.taken)
}

func (m *model) noRoom(o *modelOrder, kept map[int]int) string {
	coming := map[int]int{}
	for _, row := range o.rows {
		if own, borrowed := m.surplus(row, o.refundedOf(row, kept)); own+borrowed > 0 {
			coming[row.item] = own + borrowed
		}
	}
	for item := range o.bundles {
		if len(coming) > 0 && m.paused[fmt.Sprint("item ", item)] {
			return "paused"
		}
	}
	if len(coming) > 0 && m.isPaused(o.source, coming) {
		return "paused"
	}
	// The units are put back, and taken away again, to see whether any count would rise beyond its limit.
	counts := func() (held, out map[int]int) {
		held, out = map[int]int{}, map[int]int{}
		for item := range m.items {
			held[item], out[item] = m.out(o.uid, item, o.countsAt), m.out("", item, 0)
		}
		return held, out
	}
	heldBefore, outBefore := counts()
	blockedAtFirstSight := m.limit(o.uid, coming, o.countsAt) != ""
	defer m.snapshot(o)()
	m.putBack(o, kept)
	held, out := counts()
	for id, item := range m.items {
		if item.cap > 0 && held[id] > max(item.cap, heldBefore[id]) || item.stock > 0 && out[id] > max(item.stock, outBefore[id]) {
			return "blocked"
		}
	}
	if blockedAtFirstSight {
		m.seen["needed no room"]++
	}
	return ""
}

// snapshot returns a function that undoes [model.putBack] for the order.
func (m *model) snapshot(o *modelOrder) (restore func()) {
	rows, passes, changed, bundles := make([]modelRow, len(m.rows)), slices.Clone(m.passes), m.changed, maps.Clone(o.bundles)
	for i, row := range m.rows {
		rows[i], row.borrowed = *row, maps.Clone(row.borrowed)
	}
	return func() {
		for i, row := range m.rows {
			*row = rows[i]
		}
		m.passes, m.changed, o.bundles = passes, changed, bundles
	}
}

func (m *model) putBack(o *modelOrder, kept map[int]int) {
	for _, row := range o.rows {
		row.refunded = o.refundedOf(row, kept)
		own, borrowed := m.surplus(row, row.refunded)
		row.own, row.remaining = row.own-own, row.remaining+own
		if seconds := row.removed - row.own*row.lasts; seconds > 0 {
			m.seen["restored time"]++
			if row.left, row.removed = row.left+seconds, row.removed-seconds; !slices.Contains(m.passes, row) {
				m.passes = append(m.passes, row)
			}
		}
		for range borrowed {
			m.returnBorrowed(row)
		}
	}
	for item, n := range o.bundles {
		o.bundles[item] = max(n, kept[item])
	}
	m.sweep()
}

func (m *model) take(e modelEvent, o *modelOrder) string {
	var units []*modelRow
	wanted := map[int]int{}
	for _, line := range e.items {
		for part, each := range m.contents(line[0]) {
			wanted[part] += each * line[1]
		}
	}
	for item, n := range wanted {
		held := m.units(e.uid, item)
		units = append(units, held[:min(n, len(held))]...)
	}
	if len(units) == 0 {
		return "parked blocked"
	}
	for _, row := range units {
		row.takeOne()
		row.taken++
	}
	m.sweep()
	o.arrive(e).refunds = []*modelRefund{{byOperator: true}}
	return m.record(o, "revoked")
}

// revokeCampaign returns how many gifts it took back, and how many it kept from being given.
func (m *model) revokeCampaign(name string) (revoked, cancelled int64) {
	if !m.closed[name] {
		m.closed[name] = true
		m.rulesChanged()
	}
	for _, o := range m.orders {
		if o.source == "campaign" && strings.HasPrefix(o.id, name+":") && o.outcome() == "granted" {
			m.refund(modelEvent{typ: "refund", source: o.source, id: o.id, uid: o.uid, byOperator: true}, o)
			revoked++
		}
	}
	for _, p := range m.parked {
		if p.event.typ == "campaign" && p.event.id == name && p.reason != "conflict" {
			p.dueAt = m.now
			cancelled++
		}
	}
	return revoked, cancelled
}
