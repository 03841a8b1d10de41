package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// modelRequest is a rename if it has a name, and otherwise a spend.
type modelRequest struct {
	caller, key, uid string
	item, quantity   int
	name             string
}

type modelAnswer struct {
	denial          string
	item, remaining int
	repeated        bool
}

// modelAnswered is the first request under a key, with what it was told and what it took.
type modelAnswered struct {
	request modelRequest
	answer  modelAnswer
	draws   []string
}

func (m *model) answer(r modelRequest) modelAnswer {
	key := r.caller + ":" + r.key
	if first := m.answered[key]; first != nil {
		if first.request != r {
			return modelAnswer{denial: "key_reused"}
		}
		again := first.answer
		again.repeated = true
		return again
	}
	a := &modelAnswered{request: r}
	m.answered[key] = a
	switch item, owner := m.items[r.item], m.ownerOf(r.name); {
	case r.name == "" && item == nil:
		a.answer = modelAnswer{denial: "unknown_item", item: r.item}
	case r.name == "" && (item.cap == 1 || item.contains != nil):
		a.answer = modelAnswer{denial: "not_spendable", item: r.item}
	case r.name == "":
		m.spend(a, r.item, r.quantity, "use", "not_enough")
	case m.renameCard == 0:
		a.answer = modelAnswer{denial: "renames_off"}
	case owner != "" && owner != r.uid:
		a.answer = modelAnswer{denial: "name_taken", item: m.renameCard}
	case m.names[r.uid] == r.name:
		a.answer = modelAnswer{denial: "same_name", item: m.renameCard}
	default:
		if m.spend(a, m.renameCard, 1, "rename", "no_rename_card"); a.answer.denial == "" {
			m.names[r.uid] = r.name
		}
	}
	return a.answer
}

// spend takes from the oldest rows. Those of one batch go by their source and id.
func (m *model) spend(a *modelAnswered, item, quantity int, purpose, short string) {
	a.answer.item = item
	var open []*modelRow
	for _, row := range m.rows {
		if row.uid == a.request.uid && row.item == item && row.remaining > 0 {
			open, a.answer.remaining = append(open, row), a.answer.remaining+row.remaining
		}
	}
	if a.answer.remaining < quantity {
		a.answer.denial = short
		return
	}
	a.answer.remaining -= quantity
	slices.SortFunc(open, func(a, b *modelRow) int {
		return cmp.Or(a.batch-b.batch, a.source-b.source, strings.Compare(a.id, b.id))
	})
	for _, row := range open {
		if units := min(quantity, row.remaining); units > 0 {
			row.remaining, quantity = row.remaining-units, quantity-units
			a.draws = append(a.draws, fmt.Sprintf("%s %s %d of %d_%d_%s", row.uid, purpose, units, item, row.source, row.id))
		}
	}
}

func (m *model) ownerOf(name string) (uid string) {
	for user, taken := range m.names {
		if strings.EqualFold(taken, name) {
			uid = user
		}
	}
	return uid
}

// wish gives a user who has no name the one that they registered with, if it is free.
func (m *model) wish(uid, name string) {
	if name != "" && m.names[uid] == "" && m.ownerOf(name) == "" {
		m.names[uid] = name
	}
}

// modelRevocation is what an operator is told.
type modelRevocation struct {
	// failure is "not found" or "refused", if nothing was done.
	failure                              string
	revoked, earlier, refused, cancelled int
	// taken and spent are units, by item.
	taken, spent map[int]int
}

func (m *model) revokeOrder(source, id string) modelRevocation {
	report := modelRevocation{taken: map[int]int{}, spent: map[int]int{}}
	boundary := fmt.Sprint(m.sources[source], "_", id)
	waiting, users := m.waiting(source, id), map[string]bool{}
	for _, p := range waiting {
		users[p.event.uid] = true
	}
	switch r := m.receipts[boundary]; {
	case m.sources[source] == 0, r == nil && len(users) > 1:
		report.failure = "refused"
	case r == nil && len(users) == 0:
		report.failure = "not found"
	case r == nil:
		m.refund(modelEvent{typ: "refund", source: source, id: id, uid: waiting[0].event.uid}, boundary)
		report.cancelled = len(waiting)
	default:
		m.revoke(source, id, &report)
	}
	return report
}

func (m *model) revokeCampaign(name string) modelRevocation {
	report := modelRevocation{taken: map[int]int{}, spent: map[int]int{}}
	if !m.closed[name] {
		m.closed[name] = true
		m.rulesChanged()
	}
	for _, boundary := range slices.Sorted(maps.Keys(m.receipts)) {
		if uid, ours := strings.CutPrefix(boundary, "4_"+name+":"); ours {
			m.revoke("campaign", name+":"+uid, &report)
		}
	}
	for _, p := range m.waiting("campaign", name) {
		p.due = true
		report.cancelled++
	}
	return report
}

// waiting returns the parked events of an order or a campaign that would go on by themselves.
func (m *model) waiting(typ, id string) []*modelParked {
	return slices.DeleteFunc(slices.Clone(m.parked), func(p *modelParked) bool {
		return p.event.typ != typ || p.event.id != id || p.reason == "conflict" || p.reason == "malformed"
	})
}

// revoke refunds a boundary that has a receipt, if that is granted.
func (m *model) revoke(source, id string, report *modelRevocation) {
	boundary := fmt.Sprint(m.sources[source], "_", id)
	switch r := m.receipts[boundary]; {
	case r.refunded:
		report.earlier++
	case r.outcome == "refused":
		report.refused++
	default:
		m.refund(modelEvent{typ: "refund", source: source, id: id, uid: r.uid}, boundary)
		report.revoked++
		for _, row := range m.rows {
			if row.source == m.sources[source] && row.id == id {
				report.taken[row.item] += row.revoked
				report.spent[row.item] += row.quantity - row.revoked
			}
		}
	}
}
