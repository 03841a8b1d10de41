package grants

import (
	"cmp"
	"slices"
)

// maxExamples is how many examples a tally keeps of each kind.
const maxExamples = 3

// Count is how many events ended one way.
type Count struct {
	Outcome  Outcome  `json:"outcome"`
	Reason   Reason   `json:"reason,omitempty"`
	Events   int64    `json:"events"`
	Examples []string `json:"examples,omitempty"`
}

// Tally counts events by outcome and reason, granted first and parked last.
type Tally []Count

// Add counts one event.
func (t *Tally) Add(e *Event, v *Verdict) {
	c := t.find(v.Outcome, v.Reason)
	c.Events++
	if len(c.Examples) < maxExamples {
		c.addExample(example(e, v))
	}
}

// Merge adds a count that was made elsewhere.
func (t *Tally) Merge(other Count) {
	c := t.find(other.Outcome, other.Reason)
	c.Events += other.Events
	for _, example := range other.Examples {
		c.addExample(example)
	}
}

// Total is the number of events counted.
func (t Tally) Total() int64 {
	var total int64
	for _, c := range t {
		total += c.Events
	}
	return total
}

func (c *Count) addExample(example string) {
	if len(c.Examples) < maxExamples && !slices.Contains(c.Examples, example) {
		c.Examples = append(c.Examples, example)
	}
}

func (t *Tally) find(outcome Outcome, reason Reason) *Count {
	rank := func(o Outcome) int {
		return slices.Index([]Outcome{Granted, Counted, Revoked, PartlyRevoked, Reinstated, Duplicate, Refused, Parked}, o)
	}
	i, found := slices.BinarySearchFunc(*t, outcome, func(c Count, _ Outcome) int {
		return cmp.Or(cmp.Compare(rank(c.Outcome), rank(outcome)), cmp.Compare(c.Reason, reason))
	})
	if !found {
		*t = slices.Insert(*t, i, Count{Outcome: outcome, Reason: reason})
	}
	return &(*t)[i]
}

func example(e *Event, v *Verdict) string {
	text := e.Type
	if id := e.BusinessID(); id != "" {
		text += " " + Quote(id)
	}
	if v.Detail != "" {
		text += ": " + v.Detail
	}
	return text
}
