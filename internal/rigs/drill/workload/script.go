// Package workload makes up the drill's events, and keeps a script of what must
// become of them in whatever order they are settled. It is written from the
// documented rules, and shares no code with the worker.
package workload

import (
	"fmt"
	"time"
)

// Script is everything that the drill asked of the fleet.
type Script struct {
	Stocks     map[int]int
	Boundaries map[Key]*Boundary
	// Unrewarded has the likes of each message that stays at or under the threshold.
	Unrewarded map[string]Likes
	// Garbage has the reason for which each of these lines must be parked.
	Garbage map[string]string
	// Requests are in the order of their answers.
	Requests []Request
	Outages  []Outage
	// Gems is what each of these users must have left.
	Gems    map[string]int
	Leavers []*Leaver
}

// Outage is a time when a server was away and nothing else was wrong.
type Outage struct {
	Name     string
	From, To time.Time
}

// Key names a boundary.
type Key struct {
	Source int
	ID     string
}

func (k Key) String() string { return fmt.Sprintf("%d_%s", k.Source, k.ID) }

// Boundary is something that must happen once.
type Boundary struct {
	// Claims are the different events that ask for it. One wins, and the others
	// are conflicts. A refund whose order never comes has none.
	Claims []Claim
	// Reward is given item by item, in place of anything that a claim names.
	Reward  Items
	Refunds []Refund
	// Takes means that support takes the items away.
	Takes bool
	// NotBefore is the time of a scheduled delivery.
	NotBefore time.Time
	// Unconfirmed means that the stream may or may not have the event.
	Unconfirmed bool
}

// Claim is an event's content.
type Claim struct {
	UID   string
	Asked Items
	Line  string
	// Day is the one in which a daily cap counts the order.
	Day string
	// ValidUntil is the end that the event gives its items, if any.
	ValidUntil time.Time
}

// Refund is a refund or a revocation. One without items covers the whole order.
type Refund struct {
	ID    string
	Items Items
	// Reversed means that its reversal is sent too, or that the order is reinstated.
	Reversed bool
}

// Standing is what the refunds that are not reversed cover of an order, and whether that is all of it.
func Standing(asked Items, refunds []Refund) (refunded Items, whole bool) {
	kept := asked
	for _, r := range refunds {
		if r.Reversed {
			continue
		}
		if kept = kept.Less(r.Items); len(kept) == 0 || r.Items == nil {
			return asked, true
		}
	}
	return asked.Less(kept), false
}

// Likes are a message's distinct likers and its highest like_count.
type Likes struct{ Likers, Count int }

// Pulse returns the nth of a lane's pulses: plain purchases, by which the drill
// sees whether the lane is moving. Their order ids begin with [PulsePrefix].
func Pulse(lane string, n int) (Message, Key, *Boundary) {
	key := Key{purchase, fmt.Sprintf("%s%d", PulsePrefix(lane), n)}
	claim := order(key.ID, "1", Items{{Gem, 1}})
	return Message{Subject: subject(lane, "purchase"), Body: []byte(claim.Line), Events: 1}, key, &Boundary{Claims: []Claim{claim}}
}

// PulsePrefix begins the order ids of a lane's pulses.
func PulsePrefix(lane string) string { return "pulse-" + lane + "-" }
