// Package checker compares what a fleet left in Postgres and on the results
// stream with the drill's script. It shares no code with the worker.
package checker

import (
	"fmt"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const (
	maxExamples = 5
	// earliness allows for a receipt's bearing the time at which its transaction
	// began, which is a little before it read the clock.
	earliness = time.Second
)

// Finding counts the cases of one kind of error.
type Finding struct {
	Count    int
	Examples []string
}

func (f *Finding) add(format string, args ...any) {
	if f.Count++; len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, fmt.Sprintf(format, args...))
	}
}

// Verdict is what the checker found.
type Verdict struct {
	// Lost is what the stream confirmed, or the API said it did, and is not there.
	Lost Finding
	// Doubled is what happened more than once.
	Doubled Finding
	// Oversold is what went past a stock or a cap.
	Oversold Finding
	// Wrong is any other departure from the rules.
	Wrong Finding
	// ResultsMissing are outcomes that the results stream does not tell of.
	ResultsMissing Finding
	// ResultsUntrue tell of something that is not in the database.
	ResultsUntrue Finding
}

// Clean reports whether nothing was found.
func (v *Verdict) Clean() bool {
	return v.Lost.Count+v.Doubled.Count+v.Oversold.Count+v.Wrong.Count+v.ResultsMissing.Count+v.ResultsUntrue.Count == 0
}

type holding struct {
	uid  string
	item int
}

type check struct {
	Verdict
	script *workload.Script
	*State

	// out and held are what counts against stocks and caps in the end.
	out  map[int]int
	held map[share]int
	// returned is how many tickets refunds took back.
	returned int
	// spenders are the users whom a refund may find short of units. Those of support's cases always have enough.
	spenders map[string]bool
	// mustPark has the reason for each line that has to be parked.
	mustPark map[string]string
}

// Check judges the state of a fleet that has nothing left to do.
func Check(script *workload.Script, state *State) Verdict {
	c := &check{script: script, State: state, out: map[int]int{}, held: map[share]int{}, spenders: map[string]bool{}, mustPark: map[string]string{}}
	for _, r := range script.Requests {
		c.spenders[r.UID] = script.Gems[r.UID] == 0
	}
	c.leavers()
	c.limits()
	for key, want := range script.Boundaries {
		c.boundary(key, want)
	}
	c.strangers()
	c.likes()
	c.parked()
	c.failed()
	c.requests()
	c.balances()
	c.passes()
	return c.Verdict
}

// strangers finds what no event asked for.
func (c *check) strangers() {
	for key, t := range c.Traces {
		switch {
		case c.script.Boundaries[key] != nil:
		case len(t.Receipts)+len(t.Rows) > 0:
			c.Wrong.add("%s was settled, though nothing earned it", key)
		default:
			c.ResultsUntrue.add("%s has a result, though nothing earned it", key)
		}
	}
}

func (c *check) likes() {
	for id, want := range c.script.Unrewarded {
		switch got := c.Likes[id]; {
		case got.Likers > want.Likers:
			c.Doubled.add("message %s has %d likers, not %d", id, got.Likers, want.Likers)
		case got != want:
			c.Lost.add("message %s has %+v, not %+v", id, got, want)
		}
	}
}
