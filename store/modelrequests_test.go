package store_test

import (
	"fmt"
	"slices"
	"strings"
)

// modelRequest is a spend, unless it buys or has a name to change to.
type modelRequest struct {
	caller, key, uid string
	item, quantity   int
	buys             bool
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
	case r.buys:
		a.answer = modelAnswer{denial: m.buy(a)}
	case r.name == "" && !item.isConsumable():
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

// spendable leaves out what was bought in the same batch, since those requests came at the same time.
func (m *model) spendable(uid string, item int) (units []*modelRow) {
	return slices.DeleteFunc(m.units(uid, item), func(row *modelRow) bool { return row.at == m.now })
}

// spend returns the row of each unit that it took.
func (m *model) spend(a *modelAnswered, item, quantity int, purpose, short string) []*modelRow {
	units := m.spendable(a.request.uid, item)
	if a.answer = (modelAnswer{item: item, remaining: len(units) - quantity}); len(units) < quantity {
		a.answer.denial, a.answer.remaining = short, len(units)
		return nil
	}
	taken := map[*modelRow]int{}
	for _, row := range units[:quantity] {
		row.remaining--
		taken[row]++
	}
	for row, n := range taken {
		a.draws = append(a.draws, fmt.Sprintf("%s %s %d of %s", row.order.uid, purpose, n, m.rowName(row)))
	}
	return units[:quantity]
}

func (m *model) buy(a *modelAnswered) (denial string) {
	r := a.request
	e := modelEvent{typ: "exchange", id: r.caller + ":" + r.key, uid: r.uid, items: [][2]int{{r.item, r.quantity}}, sent: m.now}
	o, price := m.order(e).arrive(e), m.items[r.item].price
	given, refusal := m.fit(r.uid, o.asked, m.now, 0)
	switch {
	case price == nil:
		return "not_for_sale"
	case m.isPaused("exchange", o.asked):
		return "paused"
	case refusal != "":
		return refusal
	case slices.ContainsFunc(price, func(l [2]int) bool { return len(m.spendable(r.uid, l[0])) < l[1]*r.quantity }):
		return "not_enough"
	}
	for _, line := range price {
		o.paidBy = append(o.paidBy, m.spend(a, line[0], line[1]*r.quantity, "buy", "")...)
	}
	m.give(o, o.asked, given)
	m.conclude(o, "")
	return ""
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
