package workload

import (
	"fmt"
	"maps"
	"strconv"
)

// firstCaseUser is above every user of the stories, and below those of the probes.
const firstCaseUser = 800_000_000

// Case is one user's dealings with support: an order, and then steps. Each waits for
// the one before, so the balance that they leave is known exactly.
type Case struct {
	Order   Key
	Message Message
	Steps   []Step

	uid        string
	gems       int
	boundaries map[Key]*Boundary
}

// Step is the arguments of a command, or else a request.
type Step struct {
	Command []string
	Request Request
}

// NewCase returns the nth case. Its order is all spent when it is revoked, so that has to reach the balance.
func NewCase(n int) *Case {
	const ordered, given, spent, taken = 30, 100, 20, 5
	id, uid := fmt.Sprintf("case-%d", n), strconv.Itoa(firstCaseUser+n)
	claim, purchased := order(id, uid, Items{{Gem, ordered}}), buy(id+"-buy", uid, Item{Relic, 2})
	sale, sold := purchased.exchange()
	reinstated, repaid := n%2 == 0, n%4 < 2
	c := &Case{
		Order: Key{purchase, id}, Message: Message{subject(Lanes[n%len(Lanes)], "purchase"), []byte(claim.Line), 1},
		uid: uid, gems: given - spent - purchased.Item.Quantity - taken, boundaries: map[Key]*Boundary{},
	}
	c.boundaries[c.Order] = &Boundary{Claims: []Claim{claim}, Refunds: []Refund{{Reversed: reinstated}}}
	c.adjust("give", given)
	c.Steps = append(c.Steps, Step{Request: Request{Key: id + "-use", UID: uid, Item: Item{Gem, spent}}}, Step{Request: purchased})
	c.command("revoke", "--order", id)
	c.adjust("take", taken)
	if repaid {
		// Some of the price goes back to the revoked order, which must not keep it.
		c.command("revoke", "--source", "exchange", "--order", sale.ID)
		sold.Refunds, c.boundaries[sale], c.gems = []Refund{{}}, sold, c.gems+purchased.Item.Quantity
	}
	if reinstated {
		c.command("reinstate", "--order", id)
		c.gems += ordered
	}
	return c
}

func (c *Case) command(args ...string) {
	c.Steps = append(c.Steps, Step{Command: append(args, "--reason", "drill", "--yes")})
}

func (c *Case) adjust(verb string, gems int) {
	ticket := c.Order.ID + "-" + verb
	c.command(verb, "--uid", c.uid, "--item", strconv.Itoa(Gem), "--quantity", strconv.Itoa(gems), "--id", ticket)
	c.boundaries[Key{adjustment, ticket + ":" + c.uid}] = &Boundary{Claims: []Claim{{UID: c.uid, Asked: Items{{Gem, gems}}}}, Takes: verb == "take"}
}

// AddCase adds a case whose steps have all been carried out. Its requests are added like any other.
func (s *Script) AddCase(c *Case) {
	maps.Copy(s.Boundaries, c.boundaries)
	s.Gems[c.uid] = c.gems
}
