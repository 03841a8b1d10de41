package workload

import (
	"fmt"
	"strconv"
	"time"
)

// stories have weights that add up to 100.
var stories = []struct {
	weight int
	tell   func(*Generator)
}{
	{30, (*Generator).plainOrder},
	{12, (*Generator).limitedOrder},
	{6, (*Generator).refundedOrder},
	{5, (*Generator).disputedOrder},
	{4, (*Generator).endingOrder},
	{3, (*Generator).dailyOrder},
	{3, (*Generator).conflict},
	{9, (*Generator).registration},
	{2, (*Generator).likes},
	{10, (*Generator).campaign},
	{10, (*Generator).checkin},
	{3, (*Generator).scheduled},
	{3, (*Generator).garbage},
}

func (g *Generator) tell() {
	if g.untold < longestStory {
		g.plainOrder() // one event each, to end on the exact number
		return
	}
	n := g.rand.IntN(100)
	for _, story := range stories {
		if n -= story.weight; n < 0 {
			story.tell(g)
			return
		}
	}
}

func (g *Generator) id(prefix string) string { return prefix + strconv.Itoa(g.story) }

func (g *Generator) user() string {
	if g.rand.IntN(5) == 0 {
		return User(g.rand.IntN(Regulars))
	}
	return User(g.rand.IntN(g.users))
}

func (g *Generator) gems() Item { return Item{Gem, 1 + g.rand.IntN(20)} }

func (g *Generator) soon() time.Time {
	return g.now.Add(time.Duration(g.rand.IntN(5000)) * time.Millisecond).Truncate(time.Millisecond)
}

func (g *Generator) oneOf[T any](choices ...T) T { return choices[g.rand.IntN(len(choices))] }

func order(id, uid string, lines Items) Claim {
	items := `"items":` + lines.json()
	if len(lines) == 1 {
		items = lines.join(`"item_id":%d,"quantity":%d`)
	}
	return Claim{UID: uid, Asked: Total(lines, false), Line: fmt.Sprintf(`{"order_id":%q,"uid":%s,%s}`, id, uid, items)}
}

// with adds a field to an event.
func with(line, field, value string) string { return fmt.Sprintf(`{%q:%q,%s`, field, value, line[1:]) }

// once sends the event of a boundary that nothing else claims.
func (g *Generator) once(typ, id string, claim Claim) *Boundary {
	g.send(0, typ, claim.Line)
	b := &Boundary{Claims: []Claim{claim}}
	g.Boundaries[Key{SourceNumbers[typ], id}] = b
	return b
}

func (g *Generator) buy(id string, lines Items) *Boundary {
	return g.once("purchase", id, order(id, g.user(), lines))
}

func (g *Generator) plainOrder() {
	g.buy(g.id("plain-"), g.oneOf(
		Items{g.gems()}, Items{g.gems()}, Items{{RenameCard, 1}}, Items{{starterPack, 1}},
		Items{g.gems(), {RenameCard, 1}, g.gems()}, Items{{starterPack, 2}, g.gems()}))
}

func (g *Generator) limitedOrder() {
	g.buy(g.id("limited-"), g.oneOf(
		Items{{lantern, 1}}, Items{{lantern, 2}}, Items{{festivalBox, 1}}, Items{{lantern, 1}, g.gems()}, Items{{Relic, 1}},
		Items{{Ticket, 1}}, Items{{Ticket, 2}, {lantern, 1}}, Items{{likeBadge, 1}}, Items{{RetiredItem, 1}, g.gems()},
		Items{{giftBox, 1}}, Items{{giftBox, 3}}, Items{{welcomePack, 1}}))
}

// refundedOrder sends the refund after its order, before it, or with no order at all.
func (g *Generator) refundedOrder() {
	id := g.id("refunded-")
	claim := order(id, g.user(), g.oneOf(Items{g.gems()}, Items{{starterPack, 1}}, Items{{Ticket, 1}, g.gems()}))
	b := &Boundary{Refunds: []Refund{{}}}
	g.Boundaries[Key{purchase, id}] = b
	orderAfter, refundAfter := 0, g.delay()
	if g.rand.IntN(4) == 0 {
		orderAfter, refundAfter = refundAfter, 0
	}
	g.send(refundAfter, "refund", g.oneOf(fmt.Sprintf(`{"order_id":%q}`, id), fmt.Sprintf(`{"order_id":%q,"uid":%s}`, id, claim.UID)))
	if g.rand.IntN(20) > 0 {
		b.Claims = []Claim{claim}
		g.send(orderAfter, "purchase", claim.Line)
	}
}

// disputedOrder sends an order, whole and partial refunds, and reversals of some, in any order.
// None of its items runs out, so nothing can block a reversal.
func (g *Generator) disputedOrder() {
	id := g.id("disputed-")
	claim := order(id, g.user(), g.oneOf(
		Items{g.gems()}, Items{{starterPack, 2}, g.gems()}, Items{{Relic, 3}, g.gems()}, Items{{Pass, 2}}, Items{{Potion, 4}, g.gems()}))
	b := &Boundary{Claims: []Claim{claim}}
	g.Boundaries[Key{purchase, id}] = b
	g.send(g.oneOf(0, g.delay()), "purchase", claim.Line)
	for n := range 1 + g.rand.IntN(3) {
		r, fields := Refund{Reversed: g.rand.IntN(2) == 0}, fmt.Sprintf(`"order_id":%q`, id)
		if n > 0 || g.rand.IntN(4) > 0 {
			r.ID = "R" + strconv.Itoa(n)
			fields += fmt.Sprintf(`,"refund_id":%q`, r.ID)
		}
		if r.Reversed {
			g.send(g.delay(), "refund_reversal", "{"+fields+"}")
		}
		if line := g.oneOf(claim.Asked...); r.ID != "" && g.rand.IntN(4) > 0 {
			r.Items = Items{{line.ID, 1 + g.rand.IntN(line.Quantity)}}
			fields += `,"items":` + r.Items.json()
		}
		g.send(g.delay(), "refund", "{"+fields+"}")
		b.Refunds = append(b.Refunds, r)
	}
}

// endingOrder is for potions, for a pass, or for gems that may end before they are granted.
func (g *Generator) endingOrder() {
	id, lines := g.id("ending-"), g.oneOf(Items{{Potion, 3}}, Items{{Pass, 1}}, Items{g.gems()})
	claim := order(id, g.oneOf(User(g.rand.IntN(Regulars)), g.user()), lines)
	if lines[0].ID == Gem {
		claim.ValidUntil = g.soon()
		claim.Line = with(claim.Line, "valid_until", claim.ValidUntil.Format(time.RFC3339Nano))
	}
	g.once("purchase", id, claim)
}

// dailyOrder is dated at either end of a day on which the catalog's time zone changed its clocks, or just outside it.
func (g *Generator) dailyOrder() {
	id, at := g.id("daily-"), g.oneOf("2024-03-09T23:59:59-05:00", "2024-03-10T00:00:00-05:00", "2024-03-10T23:59:59-04:00", "2024-03-11T00:00:00-04:00")
	claim := order(id, g.user(), Items{{DailyPack, 1 + g.rand.IntN(2)}})
	claim.Line, claim.Day = with(claim.Line, "deliver_at", at), at[:len(time.DateOnly)]
	g.once("purchase", id, claim)
}

// conflict reuses an order id, for another user or another quantity.
func (g *Generator) conflict() {
	id := g.id("conflict-")
	b := g.buy(id, Items{g.gems()})
	first := b.Claims[0]
	rival := g.oneOf(order(id, first.UID+"0000000", first.Asked), order(id, first.UID, Items{{Gem, 99}}))
	b.Claims = append(b.Claims, rival)
	g.send(g.delay(), "purchase", rival.Line)
}

func (g *Generator) registration() {
	uid := g.user()
	claim := Claim{UID: uid, Line: fmt.Sprintf(`{"uid":%s,"name":"player %d"}`, uid, g.rand.IntN(g.users))}
	g.once("registration", uid, claim).Reward = registrationReward
}

// likes takes a message to about the threshold, by likers, by counts or by both.
func (g *Generator) likes() {
	id, author := g.id("message-"), g.user()
	near := func() int { return likeThreshold - 2 + g.rand.IntN(6) }
	likes := g.oneOf(Likes{Likers: near()}, Likes{Count: near()}, Likes{near(), near()})
	for liker := range likes.Likers {
		g.send(g.delay(), "like", fmt.Sprintf(`{"message_id":%q,"author_uid":%s,"liker_uid":%d}`, id, author, liker+1))
	}
	for count := likes.Count; count > 0; count -= 4 {
		g.send(g.delay(), "like", fmt.Sprintf(`{"message_id":%q,"author_uid":%s,"like_count":%d}`, id, author, count))
	}
	if max(likes.Likers, likes.Count) > likeThreshold {
		g.Boundaries[Key{like, id}] = &Boundary{Claims: []Claim{{UID: author}}, Reward: likeReward}
	} else {
		g.Unrewarded[id] = likes
	}
}

// campaign may pick a user twice, which makes a duplicate.
func (g *Generator) campaign() {
	name, uid := "season-"+strconv.Itoa(g.story/5000), g.user()
	line := fmt.Sprintf(`{"campaign":%q,"uid":%s,"item_id":%d}`, name, uid, starterPack)
	g.once("campaign", name+":"+uid, Claim{UID: uid, Asked: Items{{starterPack, 1}}, Line: line})
}

func (g *Generator) checkin() {
	id, uid, gems := g.id("day-"), g.user(), g.gems()
	b := g.once("checkin", id, Claim{UID: uid, Asked: Items{gems}, Line: fmt.Sprintf(`{"id":%q,"uid":%s,"item_id":%d,"qty":%d}`, id, uid, gems.ID, gems.Quantity)})
	if g.rand.IntN(20) == 0 {
		b.Refunds = []Refund{{}}
		g.send(g.delay(), "refund", fmt.Sprintf(`{"source":"checkin","order_id":%q,"uid":%s}`, id, uid))
	}
}

func (g *Generator) scheduled() {
	id, at := g.id("scheduled-"), g.soon()
	claim := order(id, g.user(), Items{g.gems()})
	claim.Line = with(claim.Line, "deliver_at", at.Format(time.RFC3339Nano))
	g.once("purchase", id, claim).NotBefore = at
}

func (g *Generator) garbage() {
	type bad struct{ typ, reason, line string }
	id := g.id("garbage-")
	b := g.oneOf(
		bad{"purchase", "malformed", `{"order_id":"` + id + `","uid":`},
		bad{"like", "malformed", "\x00\xff\xfe" + id},
		bad{"purchase", "malformed", `{"order_id":"` + id + `","uid":1,"item_id":10,"quantity":-1}`},
		bad{"registration", "malformed", `{"uid":"` + id + `\u0000"}`},
		bad{"purchase", "unknown_item", order(id, "1", Items{{unknownItem, 1}}).Line},
		bad{"checkin", "unknown_item", `{"id":"` + id + `","uid":1,"item_id":1}`},
		bad{"quest", "unknown_type", `{"id":"` + id + `","uid":1,"item_id":10}`})
	g.Garbage[b.line] = b.reason
	g.send(0, b.typ, b.line)
}
