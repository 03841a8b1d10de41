package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The model is the product's rules, one event at a time, in maps. It counts caps and stock
// from its rows each time, and shares no code with the product. Its times are seconds from
// the start, where 0 means none.

type modelEvent struct {
	typ, id, uid string
	items        [][2]int // item, quantity
	liker        string
	likeCount    int
	// source and refundID go with a refund or a reversal.
	source, refundID       string
	sent, deliverAt, until int
	byOperator, takes      bool
	name                   string // of a registration
	garbage                string
}

type modelItem struct {
	cap, stock        int // 0 for none
	badge, pass       bool
	daily, retired    bool
	lasts, validUntil int
	contains, price   [][2]int
	// optional is the one item of a bundle that may be left out.
	optional int
}

// modelOrder is all that has happened under one source and id.
type modelOrder struct {
	source, id, uid string
	// arrived is false while only refunds and reversals have come.
	arrived         bool
	asked           map[int]int
	reason          string
	countsAt, until int
	rows            []*modelRow
	// contents has what each ordered item stood for, and bundles how many count against limits.
	contents map[int]map[int]int
	bundles  map[int]int
	refunds  []*modelRefund
	// paidBy has the row of each unit that a buy cost.
	paidBy  []*modelRow
	results []string
}

type modelParked struct {
	event  modelEvent
	reason string
	// dueAt is when it is tried again, and newRules whether the rules have changed since its last try.
	dueAt    int
	newRules bool
}

type model struct {
	now     int
	items   map[int]*modelItem
	sources map[string]int
	retired map[string]bool // sources
	paused  map[string]bool // "source purchase", "item 3"
	orders  map[string]*modelOrder
	rows    []*modelRow
	// passes has the rows that still have time, in the order in which that is used.
	passes  []*modelRow
	likers  map[string]map[string]bool
	counts  map[string]int
	authors map[string]string
	parked  []*modelParked
	// changed has the orders that the last transaction wrote.
	changed []*modelOrder
	// dismissed holds the identities of discarded events.
	dismissed  map[string]bool
	closed     map[string]bool   // campaigns
	names      map[string]string // by uid
	answered   map[string]*modelAnswered
	renameCard int
	// seen counts, over all histories, the cases that chance has to bring about.
	seen map[string]int
}

const (
	modelThreshold = 2
	modelHour      = 3600
	modelDay       = 24 * modelHour
)

var (
	modelRegistrationReward = [][2]int{{1, 1}, {3, 1}}
	modelLikeReward         = [][2]int{{2, 1}}
)

func newModel(seen map[string]int) *model {
	return &model{
		items: map[int]*modelItem{
			1: {}, 2: {badge: true, cap: 1}, 3: {badge: true, cap: 1, stock: 2}, 4: {cap: 3}, 5: {stock: 5, price: [][2]int{{1, 1}}},
			6:  {lasts: modelDay, cap: 4, daily: true, price: [][2]int{{1, 2}}},
			8:  {pass: true, lasts: 10 * modelHour, price: [][2]int{{1, 1}}},
			9:  {contains: [][2]int{{1, 2}, {5, 1}}, stock: 6},
			10: {contains: [][2]int{{1, 3}, {4, 2}, {8, 1}}, optional: 4, cap: 2, daily: true, price: [][2]int{{1, 1}, {6, 1}}},
			11: {validUntil: 2 * modelDay},
		},
		sources: map[string]int{"registration": 1, "like": 2, "purchase": 3, "campaign": 4, "exchange": 5, "adjustment": 6},
		retired: map[string]bool{}, paused: map[string]bool{}, orders: map[string]*modelOrder{},
		likers: map[string]map[string]bool{}, counts: map[string]int{}, authors: map[string]string{}, dismissed: map[string]bool{},
		closed: map[string]bool{}, names: map[string]string{}, answered: map[string]*modelAnswered{}, renameCard: 1, seen: seen,
	}
}

func (e modelEvent) amends() bool { return e.typ == "refund" || e.typ == "refund_reversal" }

func (e modelEvent) sourceName() string {
	if e.amends() {
		return e.source
	}
	return e.typ
}

func (e modelEvent) businessID() string {
	switch e.typ {
	case "registration":
		return e.uid
	case "campaign", "adjustment":
		return e.id + ":" + e.uid
	}
	return e.id
}

func summed(lines [][2]int) map[int]int {
	sum := map[int]int{}
	for _, line := range lines {
		sum[line[0]] += line[1]
	}
	return sum
}

func (e modelEvent) identity() string {
	return fmt.Sprintln(e.typ, e.id, e.uid, summed(e.items), e.liker, e.likeCount, e.source, e.refundID, e.deliverAt, e.until, e.byOperator, e.garbage)
}

// receive returns the outcome, followed by the reason if there is one.
func (m *model) receive(e modelEvent) string {
	copyAt := slices.IndexFunc(m.parked, func(p *modelParked) bool { return p.event.identity() == e.identity() })
	if m.dismissed[e.identity()] || copyAt >= 0 && m.parked[copyAt].reason == "blocked" {
		return "duplicate"
	}
	outcome := m.decide(e)
	m.seen[e.typ+" "+outcome]++
	if reason, parked := strings.CutPrefix(outcome, "parked "); parked && !e.byOperator {
		if copyAt >= 0 {
			return "duplicate"
		}
		m.parked = append(m.parked, &modelParked{event: e})
		m.park(m.parked[len(m.parked)-1], reason)
	}
	return outcome
}

// park has a waiting event tried once more at once, and after that only when its order changes.
func (m *model) park(p *modelParked, reason string) {
	p.dueAt, p.newRules = 0, false
	switch {
	case reason == "scheduled" && p.event.amends():
		p.dueAt = m.order(p.event).countsAt
	case reason == "scheduled":
		p.dueAt = p.event.deliverAt
	case reason == "waiting" && p.reason != reason:
		p.dueAt = m.now
	}
	p.reason = reason
}

// release tries the parked events again: first those whose time has come, and then those whose rules are new.
func (m *model) release() {
	for {
		var due, ruled, settled []*modelParked
		for _, p := range m.parked {
			if p.dueAt > 0 && p.dueAt <= m.now || slices.ContainsFunc(m.changed, p.isWokenBy) {
				due = append(due, p)
			} else if p.newRules {
				ruled = append(ruled, p)
			}
		}
		if m.changed = nil; len(due)+len(ruled) == 0 {
			return
		}
		for _, p := range slices.Concat(due, ruled) {
			outcome := "duplicate"
			if !m.dismissed[p.event.identity()] {
				outcome = m.decide(p.event)
			}
			if reason, parked := strings.CutPrefix(outcome, "parked "); parked {
				m.park(p, reason)
			} else {
				settled = append(settled, p)
				m.seen[p.event.typ+" released after "+p.reason]++
			}
		}
		m.parked = slices.DeleteFunc(m.parked, func(p *modelParked) bool { return slices.Contains(settled, p) })
	}
}

func (p *modelParked) isWokenBy(o *modelOrder) bool {
	forAPerson := p.reason == "malformed" || p.reason == "conflict" || p.reason == "blocked"
	return p.event.businessID() == o.id && (p.reason == "waiting" || p.event.sourceName() == o.source && o.refunded() && !forAPerson)
}

func (m *model) rulesChanged() {
	for _, p := range m.parked {
		p.newRules = p.reason == "paused" || strings.HasPrefix(p.reason, "unknown")
	}
}

// order returns the event's order, which is blank and not yet recorded if nothing is known of it.
func (m *model) order(e modelEvent) *modelOrder {
	o := &modelOrder{source: e.sourceName(), id: e.businessID(), bundles: map[int]int{}, contents: map[int]map[int]int{}}
	return cmp.Or(m.orders[m.boundary(o)], o)
}

func (m *model) boundary(o *modelOrder) string { return fmt.Sprint(m.sources[o.source], "_", o.id) }

// record stores an order with a further result, and returns that.
func (m *model) record(o *modelOrder, outcome string) string {
	m.orders[m.boundary(o)], m.changed, o.results = o, append(m.changed, o), append(o.results, outcome)
	return outcome
}

func (m *model) decide(e modelEvent) string {
	o := m.order(e)
	switch {
	case e.garbage != "":
		return "parked malformed"
	case m.sources[e.sourceName()] == 0:
		return "parked unknown_type"
	case o.uid != "" && e.uid != "" && o.uid != e.uid:
		return "parked conflict"
	case e.typ == "refund":
		return m.refund(e, o)
	case e.typ == "refund_reversal":
		return m.reverse(e, o)
	case o.arrived && maps.Equal(o.asked, summed(e.items)) && (e.typ != "adjustment" || e.takes == o.refunded()):
		return "duplicate"
	case o.arrived:
		return "parked conflict"
	case e.typ == "campaign" && m.closed[e.id]:
		return m.conclude(o.arrive(e), "cancelled")
	case o.refunded():
		return m.conclude(o.arrive(e), "refunded")
	case m.retired[e.typ]:
		return "parked unknown_type"
	case e.takes:
		return m.take(e, o)
	}
	if reason := m.holdup(e.typ, e.deliverAt, summed(e.items)); reason != "" {
		return "parked " + reason
	}
	switch e.typ {
	case "like":
		return m.like(e)
	case "registration":
		return m.reward(e, modelRegistrationReward)
	}
	given, refusal := m.fit(e.uid, summed(e.items), cmp.Or(e.deliverAt, e.sent), e.until)
	if refusal != "" && e.byOperator {
		return "parked blocked"
	}
	m.give(o.arrive(e), o.asked, given)
	return m.conclude(o, refusal)
}

func (o *modelOrder) arrive(e modelEvent) *modelOrder {
	o.arrived, o.uid, o.asked, o.countsAt, o.until = true, e.uid, summed(e.items), cmp.Or(e.deliverAt, e.sent), e.until
	return o
}

func (m *model) conclude(o *modelOrder, refusal string) string {
	if o.reason = refusal; refusal != "" {
		return m.record(o, "refused "+refusal)
	}
	return m.record(o, "granted")
}

// holdup is the reason to park an order, if there is one.
func (m *model) holdup(source string, deliverAt int, named map[int]int) string {
	switch {
	case deliverAt > m.now:
		return "scheduled"
	case m.isPaused(source, named):
		return "paused"
	}
	for id := range named {
		if m.items[id] == nil || source == "quest" && id != 1 && id != 5 {
			return "unknown_item"
		}
	}
	return ""
}

func (m *model) isPaused(source string, named map[int]int) bool {
	paused := m.paused["source "+source]
	for id := range named {
		for part := range m.contents(id) {
			paused = paused || m.paused[fmt.Sprint("item ", id)] || m.paused[fmt.Sprint("item ", part)]
		}
	}
	return paused
}

func (m *model) like(e modelEvent) string {
	author, seen := m.authors[e.id]
	if seen && author != e.uid {
		return "parked conflict"
	}
	likers := map[string]bool{}
	maps.Copy(likers, m.likers[e.id])
	if e.liker != "" {
		likers[e.liker] = true
	}
	count, outcome := max(m.counts[e.id], e.likeCount), "counted"
	if max(len(likers), count) > modelThreshold {
		outcome = m.reward(e, modelLikeReward)
	} else if seen && len(likers) == len(m.likers[e.id]) && count == m.counts[e.id] {
		return "duplicate"
	}
	if outcome != "parked paused" {
		m.authors[e.id], m.likers[e.id], m.counts[e.id] = e.uid, likers, count
	}
	return outcome
}

// reward gives the lines one by one, and is refused only if none can be given.
func (m *model) reward(e modelEvent, lines [][2]int) string {
	if m.isPaused(e.typ, summed(lines)) {
		return "parked paused"
	}
	o, first := m.order(e).arrive(e), ""
	for _, line := range lines {
		given, refusal := m.fit(e.uid, map[int]int{line[0]: line[1]}, o.countsAt, 0)
		m.give(o, nil, given)
		first = cmp.Or(first, refusal)
	}
	if m.wish(e.uid, e.name); o.rows != nil {
		first = ""
	}
	return m.conclude(o, first)
}
