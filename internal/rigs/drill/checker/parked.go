package checker

import (
	"maps"
	"strings"
)

// parked checks that garbage and the losers of conflicts are parked, once each,
// that nothing else is, and that each was announced.
func (c *check) parked() {
	maps.Copy(c.mustPark, c.script.Garbage)
	seen, announce := map[string]bool{}, map[Parking]int{}
	for _, p := range c.Parked {
		announce[p.Parking]++
		switch want := c.mustPark[p.Payload]; {
		case seen[p.Payload]:
			c.Doubled.add("%q is parked twice", p.Payload)
		case want != p.Reason:
			c.Wrong.add("%q is parked as %s", p.Payload, p.Reason)
		}
		seen[p.Payload] = true
	}
	for line, reason := range c.mustPark {
		if !seen[line] {
			c.Lost.add("%q is not parked as %s", line, reason)
		}
	}

	told := map[Parking]int{}
	for _, p := range c.ParkedResults {
		// A scheduled event has left the table by now.
		if p.Reason != "scheduled" || !strings.HasPrefix(p.BusinessID, "scheduled-") {
			told[p]++
			if told[p] > announce[p] {
				c.ResultsUntrue.add("%+v is told to be parked, and is not", p)
			}
		}
	}
	for p, n := range announce {
		for range n - told[p] {
			c.ResultsMissing.add("%+v is parked, and has no result", p)
		}
	}
}
