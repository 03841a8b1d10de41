package store_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The model is the product's rules, one event at a time, in maps. It counts
// caps and stock from its rows each time, and shares no code with the product.

type modelEvent struct {
	typ, id, uid string
	items        [][2]int // item, quantity
	liker        string
	likeCount    int
	source       string // of a refund
	deliverAt    string
	name         string // of a registration
	garbage      string
}

type modelItem struct {
	cap, stock int // -1 for none
	contains   [][2]int
	retired    bool
}

type modelRow struct {
	uid, id string
	// batch counts transactions, and stands for the time.
	batch, source                      int
	item, quantity, remaining, revoked int
}

type modelReceipt struct {
	uid, asked, outcome, reason string
	refunded, awaitsOrder       bool
}

type modelParked struct {
	event    modelEvent
	identity string
	reason   string
	due      bool
}

type model struct {
	items    map[int]*modelItem
	sources  map[string]int
	paused   map[string]bool // "source purchase", "item 3"
	receipts map[string]*modelReceipt
	rows     map[string]*modelRow
	likers   map[string]map[string]bool
	counts   map[string]int
	authors  map[string]string
	parked   []*modelParked
	// dismissed holds the identities of discarded events.
	dismissed  map[string]bool
	closed     map[string]bool   // campaigns
	names      map[string]string // by uid
	answered   map[string]*modelAnswered
	renameCard int
	batch      int
}

const (
	modelThreshold = 2
	future, past   = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"
)

var (
	modelRegistrationReward = [][2]int{{1, 1}, {3, 1}}
	modelLikeReward         = [][2]int{{2, 1}}
)

func newModel() *model {
	return &model{
		items: map[int]*modelItem{
			1: {cap: -1, stock: -1}, 2: {cap: 1, stock: -1}, 3: {cap: 1, stock: 2}, 4: {cap: 3, stock: -1}, 5: {cap: -1, stock: 5},
			9: {cap: -1, stock: -1, contains: [][2]int{{1, 2}, {5, 1}}},
		},
		sources: map[string]int{"registration": 1, "like": 2, "purchase": 3, "campaign": 4},
		paused:  map[string]bool{}, receipts: map[string]*modelReceipt{}, rows: map[string]*modelRow{},
		likers: map[string]map[string]bool{}, counts: map[string]int{}, authors: map[string]string{}, dismissed: map[string]bool{},
		closed: map[string]bool{}, names: map[string]string{}, answered: map[string]*modelAnswered{}, renameCard: 1,
	}
}

func (e modelEvent) sourceName() string {
	if e.typ == "refund" {
		return e.source
	}
	return e.typ
}

func (e modelEvent) businessID() string {
	switch e.typ {
	case "registration":
		return e.uid
	case "campaign":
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
	return fmt.Sprint(e.typ, "|", e.id, "|", e.uid, "|", summed(e.items), e.liker, e.likeCount, e.source, e.deliverAt, e.garbage)
}

// receive returns the outcome, followed by the reason if there is one.
func (m *model) receive(e modelEvent) string {
	if m.dismissed[e.identity()] {
		return "duplicate"
	}
	outcome := m.decide(e)
	if reason, parked := strings.CutPrefix(outcome, "parked "); parked {
		if slices.ContainsFunc(m.parked, func(p *modelParked) bool { return p.identity == e.identity() }) {
			return "duplicate"
		}
		m.parked = append(m.parked, &modelParked{event: e, identity: e.identity(), reason: reason})
	}
	return outcome
}

// release tries the parked events that are due again, oldest first.
func (m *model) release() {
	for slices.ContainsFunc(m.parked, func(p *modelParked) bool { return p.due }) {
		m.batch++
		var settled []*modelParked
		due := slices.DeleteFunc(slices.Clone(m.parked), func(p *modelParked) bool { return !p.due })
		for _, p := range due {
			reason, parked := "", false
			if !m.dismissed[p.event.identity()] {
				reason, parked = strings.CutPrefix(m.decide(p.event), "parked ")
			}
			if p.reason, p.due = reason, false; !parked {
				settled = append(settled, p)
			}
		}
		m.parked = slices.DeleteFunc(m.parked, func(p *modelParked) bool { return slices.Contains(settled, p) })
	}
}

func (m *model) rulesChanged() {
	for _, p := range m.parked {
		p.due = p.reason == "paused" || strings.HasPrefix(p.reason, "unknown")
	}
}

func (m *model) decide(e modelEvent) string {
	number, known := m.sources[e.sourceName()]
	boundary := fmt.Sprint(number, "_", e.businessID())
	r := m.receipts[boundary]
	switch asked := fmt.Sprint(summed(e.items)); {
	case e.garbage != "":
		return "parked malformed"
	case !known:
		return "parked unknown_type"
	case e.typ == "refund":
		return m.refund(e, boundary)
	case r != nil && r.awaitsOrder && (r.uid == "" || r.uid == e.uid):
		*r = modelReceipt{uid: e.uid, asked: asked, outcome: "refused", reason: "refunded", refunded: true}
		return "refused refunded"
	case r != nil && r.uid == e.uid && r.asked == asked:
		return "duplicate"
	case r != nil:
		return "parked conflict"
	case e.typ == "campaign" && m.closed[e.id]:
		m.receipts[boundary] = &modelReceipt{uid: e.uid, asked: asked, outcome: "refused", reason: "cancelled"}
		return "refused cancelled"
	case e.deliverAt == future:
		return "parked scheduled"
	case m.paused["source "+e.typ]:
		return "parked paused"
	case e.typ == "like":
		return m.like(e, boundary)
	case e.typ == "registration":
		return m.grant(e, boundary, modelRegistrationReward, true)
	}
	return m.grant(e, boundary, e.items, false)
}

func (m *model) like(e modelEvent, boundary string) string {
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
		outcome = m.grant(e, boundary, modelLikeReward, true)
	} else if seen && len(likers) == len(m.likers[e.id]) && count == m.counts[e.id] {
		return "duplicate"
	}
	if outcome != "parked paused" {
		m.authors[e.id], m.likers[e.id], m.counts[e.id] = e.uid, likers, count
	}
	return outcome
}

func (m *model) contents(lines [][2]int) [][2]int {
	var flat [][2]int
	for _, line := range lines {
		if item := m.items[line[0]]; item != nil && item.contains != nil {
			for _, part := range item.contains {
				flat = append(flat, [2]int{part[0], part[1] * line[1]})
			}
		} else {
			flat = append(flat, line)
		}
	}
	return flat
}

func (m *model) grant(e modelEvent, boundary string, lines [][2]int, oneByOne bool) string {
	if slices.ContainsFunc(slices.Concat(lines, m.contents(lines)), func(l [2]int) bool { return m.paused[fmt.Sprint("item ", l[0])] }) {
		return "parked paused"
	}
	if slices.ContainsFunc(lines, func(l [2]int) bool { return m.items[l[0]] == nil || e.typ == "quest" && l[0] != 1 && l[0] != 5 }) {
		return "parked unknown_item"
	}
	groups := [][][2]int{lines}
	if oneByOne {
		groups = slices.Collect(slices.Chunk(lines, 1))
	}
	r := &modelReceipt{uid: e.uid, asked: fmt.Sprint(summed(e.items)), outcome: "refused"}
	for _, group := range groups {
		wanted := summed(m.contents(group))
		if refusal := m.refusal(e.uid, wanted); refusal != "" {
			if r.outcome == "refused" && r.reason == "" {
				r.reason = refusal
			}
			continue
		}
		r.outcome, r.reason = "granted", ""
		for item, n := range wanted {
			m.rows[fmt.Sprint(item, "_", boundary)] = &modelRow{
				uid: e.uid, id: e.businessID(), batch: m.batch, source: m.sources[e.typ], item: item, quantity: n, remaining: n,
			}
		}
	}
	m.receipts[boundary] = r
	m.wish(e.uid, e.name)
	return strings.TrimSpace(r.outcome + " " + r.reason)
}

// out counts an item's units, for one user or, with "", for all.
func (m *model) out(uid string, item int) (n int) {
	for _, row := range m.rows {
		if row.item == item && (uid == "" || row.uid == uid) {
			n += row.quantity - row.revoked
		}
	}
	return n
}

func (m *model) refusal(uid string, wanted map[int]int) string {
	broken := map[string]bool{}
	for id, n := range wanted {
		item := m.items[id]
		broken["retired"] = broken["retired"] || item.retired
		broken["limit_reached"] = broken["limit_reached"] || item.cap >= 0 && m.out(uid, id)+n > item.cap
		broken["sold_out"] = broken["sold_out"] || item.stock >= 0 && m.out("", id)+n > item.stock
	}
	for _, reason := range []string{"retired", "limit_reached", "sold_out"} {
		if broken[reason] {
			return reason
		}
	}
	return ""
}

func (m *model) refund(e modelEvent, boundary string) string {
	r := m.receipts[boundary]
	if r == nil {
		r = &modelReceipt{outcome: "revoked", awaitsOrder: true}
	}
	var claims []*modelParked
	users := map[string]bool{}
	for _, p := range m.parked {
		if p.event.typ == e.source && p.event.id == e.id && p.event.garbage == "" {
			claims, users[p.event.uid] = append(claims, p), true
		}
	}
	switch {
	case r.uid != "" && e.uid != "" && r.uid != e.uid:
		return "parked conflict"
	case r.refunded:
		return "duplicate"
	case r.uid == "" && e.uid != "" && len(users) > 0 && !users[e.uid]:
		return "parked conflict"
	}
	if r.uid != "" {
		users[r.uid] = true
	}
	if e.uid == "" && len(users) > 1 {
		return "parked conflict"
	}
	if r.uid == "" {
		if r.uid = e.uid; e.uid == "" && len(claims) > 0 {
			r.uid = claims[0].event.uid
		}
	}
	if r.refunded = true; r.outcome == "granted" {
		r.outcome = "revoked"
	}
	m.receipts[boundary] = r
	for key, row := range m.rows {
		if key == fmt.Sprint(row.item, "_", boundary) {
			row.revoked, row.remaining = row.remaining, 0
		}
	}
	for _, p := range claims {
		p.due = p.due || p.reason != "conflict"
	}
	return "revoked"
}

// catalog writes the model's catalog as a file.
func (m *model) catalog() string {
	text := "items:\n"
	for _, id := range slices.Sorted(maps.Keys(m.items)) {
		item := m.items[id]
		text += fmt.Sprintf("  - {id: %d, name: item%[1]d, retired: %t", id, item.retired)
		switch {
		case item.contains != nil:
			text += ", kind: bundle, contains: " + jsonLines(item.contains)
		case item.cap == 1:
			text += ", kind: badge"
		case item.cap > 1:
			text += fmt.Sprint(", kind: consumable, max_per_user: ", item.cap)
		default:
			text += ", kind: consumable"
		}
		if item.stock >= 0 {
			text += fmt.Sprint(", stock: ", item.stock)
		}
		text += "}\n"
	}
	text += fmt.Sprintf("rewards:\n  registration: {items: %s}\n  like: {more_than: %d, items: %s}\n",
		jsonLines(modelRegistrationReward), modelThreshold, jsonLines(modelLikeReward))
	if m.renameCard != 0 {
		text += fmt.Sprintln("rename_card:", m.renameCard)
	}
	if m.sources["quest"] != 0 {
		text += "sources: [{name: quest, number: 100, allowed_items: [1, 5]}]\n"
	}
	return text
}

func jsonLines(lines [][2]int) string {
	parts := make([]string, len(lines))
	for i, line := range lines {
		parts[i] = fmt.Sprintf(`{"item_id": %d, "quantity": %d}`, line[0], line[1])
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// state lists everything stored, in the form of the property test's query.
func (m *model) state() []string {
	state := []string{}
	for key, row := range m.rows {
		state = append(state, fmt.Sprint("row ", key, " ", row.uid, " ", row.quantity, row.remaining, row.revoked))
	}
	for boundary, r := range m.receipts {
		state = append(state, strings.TrimSpace(fmt.Sprint("receipt ", boundary, " ", r.uid, " ", r.outcome, " ", r.reason)))
	}
	for _, p := range m.parked {
		state = append(state, "parked "+p.reason+" "+p.event.typ+" "+p.event.json())
	}
	for uid, name := range m.names {
		state = append(state, "name "+uid+" "+name)
	}
	for key, a := range m.answered {
		state = append(state, strings.TrimSpace("request "+key+" "+a.answer.denial))
		for line, draw := range a.draws {
			state = append(state, fmt.Sprint("draw ", key, " ", line, " ", draw))
		}
	}
	for id, item := range m.items {
		if item.stock >= 0 {
			state = append(state, fmt.Sprint("stock ", id, item.stock-m.out("", id)))
		}
	}
	slices.Sort(state)
	return state
}

func (e modelEvent) json() string {
	if e.garbage != "" {
		return e.garbage
	}
	var fields []string
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, fmt.Sprintf("%q:%q", name, value))
		}
	}
	add(map[string]string{"purchase": "order_id", "refund": "order_id", "like": "message_id", "campaign": "campaign", "quest": "id"}[e.typ], e.id)
	add("source", e.source)
	add("name", e.name)
	add("liker_uid", e.liker)
	if e.typ == "like" {
		add("author_uid", e.uid)
		fields = append(fields, fmt.Sprint(`"like_count":`, e.likeCount))
	} else {
		add("uid", e.uid)
	}
	if e.items != nil {
		fields = append(fields, `"items":`+jsonLines(e.items))
	}
	add("deliver_at", e.deliverAt)
	return "{" + strings.Join(fields, ",") + "}"
}
