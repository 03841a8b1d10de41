package checker

import (
	"maps"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// failed checks that only events that were sent are told to have failed, and none
// because of an outage. Each must since have been settled, which the other checks see to.
func (c *check) failed() {
	known := map[workload.Key]bool{}
	for _, p := range c.Parked {
		known[p.key()] = true
	}
	for _, p := range c.Failed {
		_, liked := c.script.Unrewarded[p.BusinessID]
		if !liked && !known[p.key()] && c.script.Boundaries[p.key()] == nil {
			c.ResultsUntrue.add("%+v is told to be parked, and was never sent", p.Parking)
		}
		for _, outage := range c.script.Outages {
			if p.At.After(outage.From) && p.At.Before(outage.To) {
				c.Wrong.add("%+v was parked at %s, when the only fault was %s", p.Parking, p.At.Format(time.TimeOnly), outage.Name)
			}
		}
	}
}

func (p Parking) key() workload.Key {
	return workload.Key{Source: workload.SourceNumbers[p.Source], ID: p.BusinessID}
}

// parked checks that garbage and the losers of conflicts are parked, once each,
// that nothing else is, and that each was announced.
func (c *check) parked() {
	maps.Copy(c.mustPark, c.script.Garbage)
	seen, announce := map[string]bool{}, map[Parking]int{}
	for _, p := range c.Parked {
		if p.Reason != "failed" && p.Reason != "waiting" {
			announce[p.Parking]++
		}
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
		// Scheduled and waiting events have left the table by now.
		scheduled := p.Reason == "scheduled" && strings.HasPrefix(p.BusinessID, "scheduled-")
		waited := p.Reason == "waiting" && strings.HasPrefix(p.BusinessID, "disputed-")
		if !scheduled && !waited {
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
