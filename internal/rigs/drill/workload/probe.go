package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// firstProbeUser is above every user of the stories.
const firstProbeUser = 900_000_000

// Probe is a set of orders that a fault sends, to see what becomes of them while it lasts.
type Probe struct {
	// Prefix begins each order's id.
	Prefix string
	Lane   string
	Orders []Claim
}

// NewProbe returns the nth probe: that many orders of a gem, each for another user.
func NewProbe(n int, lane string, orders int) *Probe {
	p := &Probe{Prefix: fmt.Sprintf("probe-%d-", n), Lane: lane, Orders: make([]Claim, orders)}
	for i := range orders {
		p.Set(i, strconv.Itoa(firstProbeUser+i), Gem)
	}
	return p
}

// Set makes the ith order one of the item for the user.
func (p *Probe) Set(i int, uid string, item int) {
	p.Orders[i] = order(p.Key(i).ID, uid, Items{{item, 1}})
}

// Key names the ith order.
func (p *Probe) Key(i int) Key { return Key{purchase, p.Prefix + strconv.Itoa(i)} }

// Purchases packs the orders, that many to a message.
func (p *Probe) Purchases(each int) []Message {
	return p.pack("purchase", each, func(i int) string { return p.Orders[i].Line })
}

// Refunds packs a refund of each order into one message.
func (p *Probe) Refunds() []Message {
	return p.pack("refund", len(p.Orders), func(i int) string { return fmt.Sprintf(`{"order_id":%q}`, p.Key(i).ID) })
}

func (p *Probe) pack(typ string, each int, line func(int) string) (messages []Message) {
	lines := make([]string, len(p.Orders))
	for i := range lines {
		lines[i] = line(i)
	}
	for some := range slices.Chunk(lines, each) {
		messages = append(messages, Message{subject(p.Lane, typ), []byte(strings.Join(some, "\n")), len(some)})
	}
	return messages
}
