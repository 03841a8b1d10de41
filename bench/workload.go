package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

// The catalog that most runs apply. Its one blank is the lantern's stock.
const catalog = `
items:
  - {id: 1, name: Rename card, kind: consumable}
  - {id: 2, name: Crowd favourite, kind: badge}
  - {id: 3, name: First hundred, kind: badge, stock: 100}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 11, name: Festival lantern, kind: consumable, stock: %d}
rewards:
  registration:
    items: [{item_id: 1}, {item_id: 3}]
  like:
    more_than: 10
    items: [{item_id: 2}]
`

const (
	card, favourite, firstHundred, gem, lantern = 1, 2, 3, 10, 11

	firstUID       = 20_001
	users          = 100_000
	duplicateShare = 0.1
)

// A workload is a list of events, and what they must leave in the backpacks.
type workload struct {
	lane, kind string
	events     [][]byte
	perMessage int

	rows  map[string]row // by idempotency key: every row that may result
	stock map[int]int    // by item: how many of its rows do, where not all
	holds string         // an SQL condition that is true of every row afterwards

	// prepare, if set, makes what the events refer to. It has a running worker, and is not timed.
	prepare func(context.Context) error
}

type row struct {
	uid            string
	item, quantity int
}

// A recipe makes a workload of n events. The same seed makes the same one.
type recipe func(r *rig, n int) *workload

func newWorkload(kind string) *workload {
	return &workload{lane: "live", kind: kind, perMessage: 1, rows: map[string]row{}, stock: map[int]int{}}
}

// fill adds n events, of which a tenth repeat an earlier one, chosen evenly.
func (w *workload) fill(random *rand.Rand, n int, next func(i int) []byte) *workload {
	for i := range n {
		if i > 0 && random.Float64() < duplicateShare {
			w.events = append(w.events, w.events[random.IntN(i)])
		} else {
			w.events = append(w.events, next(i))
		}
	}
	return w
}

func (w *workload) expect(item, source int, businessID string, uid, quantity int) {
	w.rows[fmt.Sprintf("%d_%d_%s", item, source, businessID)] = row{strconv.Itoa(uid), item, quantity}
}

func (w *workload) purchase(order string, uid, item, quantity int) []byte {
	w.expect(item, 3, order, uid, quantity)
	return fmt.Appendf(nil, `{"type":"purchase","order_id":%q,"uid":%d,"item_id":%d,"quantity":%d}`, order, uid, item, quantity)
}

func (w *workload) inBulk(perMessage int) *workload {
	w.lane, w.perMessage = "bulk", perMessage
	return w
}

func (w *workload) subject() string { return "grants." + w.lane + "." + w.kind }

func (w *workload) messages() (messages [][]byte) {
	for events := range slices.Chunk(w.events, w.perMessage) {
		messages = append(messages, bytes.Join(events, []byte("\n")))
	}
	return messages
}

func orderID(i int) string { return fmt.Sprintf("A%09d", i) }

func purchases(r *rig, n int) *workload {
	w, random := newWorkload("purchase"), r.random()
	return w.fill(random, n, func(i int) []byte {
		return w.purchase(orderID(i), firstUID+random.IntN(users), []int{card, gem}[random.IntN(2)], 1+random.IntN(5))
	})
}

func bulkPurchases(r *rig, n int) *workload { return purchases(r, n).inBulk(100) }

// uuidPurchases go on from the large table's orders, and reach all its users.
func uuidPurchases(r *rig, n int) *workload {
	w, random := newWorkload("purchase"), r.random()
	return w.fill(random, n, func(i int) []byte {
		return w.purchase(orderUUID(r.large+i), firstUID+random.IntN(r.large/grantsPerUser), gem, 1+random.IntN(5))
	})
}

func sale(r *rig, n, item int) *workload {
	w, random := newWorkload("purchase"), r.random()
	return w.fill(random, n, func(i int) []byte { return w.purchase(orderID(i), firstUID+random.IntN(users), item, 1) })
}

func unlimitedSale(r *rig, n int) *workload { return sale(r, n, gem) }

// flashSale sells out halfway.
func flashSale(r *rig, n int) *workload {
	w := sale(r, n, lantern)
	w.stock[lantern] = len(w.rows) / 2
	return w
}

func registrations(r *rig, n int) *workload {
	w := newWorkload("registration")
	w.stock[firstHundred] = 100
	return w.fill(r.random(), n, func(i int) []byte {
		uid := firstUID + i
		w.expect(card, 1, strconv.Itoa(uid), uid, 1)
		w.expect(firstHundred, 1, strconv.Itoa(uid), uid, 1)
		return fmt.Appendf(nil, `{"type":"registration","uid":%d,"name":"player%d"}`, uid, uid)
	})
}

// likes spreads likes so that about half of the messages earn the badge, after
// giving hotShare of them to one message. Each message has its own author.
func likes(hotShare float64) recipe {
	return func(r *rig, n int) *workload {
		w, random := newWorkload("like"), r.random()
		likers := make([]int, 1+int(float64(n)*(1-hotShare)/12))
		return w.fill(random, n, func(int) []byte {
			message := 0
			if random.Float64() >= hotShare {
				message = random.IntN(len(likers))
			}
			id, author := 9001+message, firstUID+message
			if likers[message]++; likers[message] > 10 {
				w.expect(favourite, 2, strconv.Itoa(id), author, 1)
			}
			return fmt.Appendf(nil, `{"type":"like","message_id":%d,"author_uid":%d,"liker_uid":%d}`, id, author, author+likers[message])
		})
	}
}

func campaign(n int) *workload {
	w := newWorkload("campaign").inBulk(1000)
	for uid := firstUID; uid < firstUID+n; uid++ {
		w.expect(gem, 4, fmt.Sprint("new-year:", uid), uid, 1)
		w.events = append(w.events, fmt.Appendf(nil, `{"type":"campaign","campaign":"new-year","uid":%d,"item_id":%d}`, uid, gem))
	}
	return w
}

func (w *workload) rowsByItem() map[int]int {
	counts := map[int]int{}
	for _, row := range w.rows {
		counts[row.item]++
	}
	for item, stock := range w.stock {
		counts[item] = min(counts[item], stock)
	}
	return counts
}
