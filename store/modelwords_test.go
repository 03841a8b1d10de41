package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// What the model tells the store, and what it expects to find there.

func modelTime(seconds int) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(seconds) * time.Second)
}

// catalog writes the model's catalog as a file.
func (m *model) catalog() string {
	text := "timezone: Africa/Lagos\nitems:\n" // Its days begin at the start, and all have 24 hours.
	for _, id := range slices.Sorted(maps.Keys(m.items)) {
		item := m.items[id]
		text += fmt.Sprintf("  - {id: %d, name: item%[1]d, retired: %t", id, item.retired)
		add := func(present bool, key string, value any) {
			if present {
				text += fmt.Sprint(", ", key, ": ", value)
			}
		}
		kinds := map[bool]string{item.badge: "badge", item.pass: "pass", item.contains != nil: "bundle"}
		add(true, "kind", cmp.Or(kinds[true], "consumable"))
		optional := fmt.Sprintf(`"item_id": %d,`, item.optional)
		add(item.contains != nil, "contains", strings.Replace(jsonLines(item.contains), optional, optional+" optional: true,", 1))
		add(item.cap > 1, "max_per_user", item.cap)
		add(item.daily, "per", "day")
		add(item.stock > 0, "stock", item.stock)
		add(item.lasts > 0, "lasts", fmt.Sprint(item.lasts, "s"))
		add(item.validUntil > 0, "valid_until", modelTime(item.validUntil).Format(time.RFC3339))
		add(item.price != nil, "price", jsonLines(item.price))
		text += "}\n"
	}
	text += fmt.Sprintf("rewards:\n  registration: {items: %s}\n  like: {more_than: %d, items: %s}\n",
		jsonLines(modelRegistrationReward), modelThreshold, jsonLines(modelLikeReward))
	if m.renameCard != 0 {
		text += fmt.Sprintln("rename_card:", m.renameCard)
	}
	if m.sources["quest"] != 0 {
		text += fmt.Sprintf("sources: [{name: quest, number: 100, allowed_items: [1, 5], retired: %t}]\n", m.retired["quest"])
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

// storedState lists everything stored, as [model.state] does.
var storedState = `
	select concat_ws(' ', 'row', idempotent, uid, quantity, 'remaining', remaining, 'revoked', revoked_quantity, 'expired', expired_quantity, 'ends',
		case when remaining > 0 and valid_until is not null then extract(epoch from valid_until)::bigint - ` + fmt.Sprint(start.Unix()) + ` else 0 end) collate "C"
	from grantworker.user_backpack
	union all select concat_ws(' ', 'receipt', source || '_' || business_id, uid, outcome, reason) from grantworker.receipts
	union all select concat_ws(' ', 'parked', reason, type, convert_from(payload, 'UTF8')) collate "C" from grantworker.parked_events
	union all select concat_ws(' ', 'name', uid, name) from grantworker.users
	union all select concat_ws(' ', 'request', business_id, reason) from grantworker.ledger where source = 7 and line = 0
	union all select concat_ws(' ', 'draw', business_id, uid, purpose, quantity, 'of', concat_ws('_', item_id, drawn_source, drawn_id))
		from grantworker.ledger where source = 7 and quantity > 0 and purpose <> 'expiry'
	union all select concat_ws(' ', 'stock', id, stock - granted) from grantworker.item_config where stock is not null
	order by 1`

func (m *model) rowName(row *modelRow) string {
	return fmt.Sprint(row.item, "_", m.boundary(row.order))
}

func (m *model) state() []string {
	state := []string{}
	for _, row := range m.rows {
		state = append(state, fmt.Sprintf("row %s %s %d remaining %d revoked %d expired %d ends %d",
			m.rowName(row), row.order.uid, row.quantity, row.remaining, row.revoked(), row.expired, min(row.remaining, 1)*m.end(row)))
	}
	for boundary, o := range m.orders {
		state = append(state, fmt.Sprint("receipt ", boundary, " ", o.uid, " ", o.outcome()))
	}
	for _, p := range m.parked {
		state = append(state, "parked "+p.reason+" "+p.event.typ+" "+p.event.json())
	}
	for uid, name := range m.names {
		state = append(state, "name "+uid+" "+name)
	}
	for key, a := range m.answered {
		state = append(state, strings.TrimSpace("request "+key+" "+a.answer.denial))
		for _, draw := range a.draws {
			state = append(state, fmt.Sprint("draw ", key, " ", draw))
		}
	}
	for id, item := range m.items {
		if item.stock > 0 {
			state = append(state, fmt.Sprint("stock ", id, item.stock-m.out("", id, 0)))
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
	add(cmp.Or(map[string]string{"like": "message_id", "campaign": "campaign", "quest": "id"}[e.typ], "order_id"), e.id)
	add("refund_id", e.refundID)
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
	if e.deliverAt > 0 {
		add("deliver_at", modelTime(e.deliverAt).Format(time.RFC3339))
	}
	if e.until > 0 {
		add("valid_until", modelTime(e.until).Format(time.RFC3339))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func linesOf(lines [][2]int) (converted grants.Lines) {
	for _, line := range lines {
		converted = append(converted, grants.Line{ItemID: int64(line[0]), Quantity: int64(line[1])})
	}
	return converted
}

func (e modelEvent) event() grants.Event {
	if e.byOperator {
		return grants.Event{Type: e.typ, ID: e.id, UID: e.uid, Source: e.source, Items: linesOf(e.items), ValidUntil: modelTime(e.until), ByOperator: true, Takes: e.takes}
	}
	event := grants.Decode(e.typ, []byte(e.json()))
	event.ReceivedAt = modelTime(e.sent)
	return event
}
