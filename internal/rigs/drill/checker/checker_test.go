package checker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const lantern = 11

var (
	gems    = workload.Key{Source: 3, ID: "gems"}
	last    = workload.Key{Source: 3, ID: "last"}
	tooLate = workload.Key{Source: 3, ID: "too-late"}
)

// sound is a small drill that went well.
func sound() (*workload.Script, *State) {
	five, one := workload.Item{ID: workload.Gem, Quantity: 5}, workload.Item{ID: lantern, Quantity: 1}
	claim := func(uid string, item workload.Item) workload.Claim {
		return workload.Claim{UID: uid, Asked: workload.Items{item}, Line: "from " + uid}
	}
	spent, card := workload.Item{ID: workload.Gem, Quantity: 2}, workload.Item{ID: workload.RenameCard, Quantity: 1}
	script := &workload.Script{
		Stocks: map[int]int{lantern: 1},
		Boundaries: map[workload.Key]*workload.Boundary{
			gems:                     {Claims: []workload.Claim{claim("ada", five), claim("eve", five)}},
			last:                     {Claims: []workload.Claim{claim("ada", one)}},
			tooLate:                  {Claims: []workload.Claim{claim("bob", one)}},
			{Source: 3, ID: "maybe"}: {Claims: []workload.Claim{claim("bob", five)}, Unconfirmed: true},
		},
		Unrewarded: map[string]workload.Likes{"m": {Likers: 9}},
		Requests: []workload.Request{
			{Key: "use", UID: "ada", Item: spent, Answer: workload.Done},
			{Key: "rename", UID: "ada", Name: "hero", Item: card, Answer: workload.Done},
		},
	}
	granted := func(item workload.Item) *Trace {
		items := workload.Items{item}.String()
		return &Trace{
			[]Receipt{{UID: "ada", Asked: items, Outcome: "granted"}}, []Row{{UID: "ada", Item: item, Remaining: item.Quantity}},
			[]Result{{UID: "ada", Outcome: "granted", Items: items}},
		}
	}
	conflict := Parking{"purchase", "gems", "conflict"}
	return script, &State{
		Traces: map[workload.Key]*Trace{gems: granted(five), last: granted(one), tooLate: {
			Receipts: []Receipt{{UID: "bob", Asked: "11:1", Outcome: "refused", Reason: "sold_out"}},
			Results:  []Result{{UID: "bob", Outcome: "refused", Reason: "sold_out", Items: "11:1"}},
		}},
		Likes:  map[string]workload.Likes{"m": {Likers: 9}},
		Parked: []Parked{{conflict, "from eve"}}, ParkedResults: map[string]Parking{"id": conflict},
		Failed: map[string]Failure{"held up": {Parking{"purchase", "last", "failed"}, time.Unix(5, 0)}},
		Spends: map[string]Spend{"use": {"ada", spent}, "rename": {"ada", card}}, Names: map[string]string{"ada": "hero"},
	}
}

func TestEachErrorIsFound(t *testing.T) {
	type script = workload.Script
	for _, c := range []struct {
		finding, name string
		spoil         func(*script, *State)
	}{
		{"lost", "order", func(_ *script, s *State) { delete(s.Traces, tooLate) }},
		{"lost", "refund", func(w *script, _ *State) { w.Boundaries[gems].Refunded = true }},
		{"lost", "by a refusal", func(w *script, _ *State) { w.Stocks[lantern] = 2 }},
		{"lost", "like", func(_ *script, s *State) { s.Likes["m"] = workload.Likes{Likers: 8} }},
		{"lost", "garbage", func(w *script, _ *State) { w.Garbage = map[string]string{"{": "malformed"} }},
		{"lost", "conflict", func(_ *script, s *State) { s.Parked, s.ParkedResults = nil, nil }},
		{"lost", "spend", func(_ *script, s *State) { delete(s.Spends, "use") }},
		{"lost", "name", func(_ *script, s *State) { s.Names["ada"] = "ada" }},
		{"doubled", "receipt", func(_ *script, s *State) { s.Traces[last].Receipts = append(s.Traces[last].Receipts, Receipt{}) }},
		{"doubled", "like", func(_ *script, s *State) { s.Likes["m"] = workload.Likes{Likers: 10} }},
		{"doubled", "spend", func(w *script, _ *State) { w.Requests[0].Item.Quantity = 1 }},
		{"oversold", "stock", func(w *script, _ *State) { w.Stocks[workload.Gem] = 4 }},
		{"wrong", "user", func(_ *script, s *State) { s.Traces[gems].Rows[0].UID = "eve" }},
		{"wrong", "balance", func(_ *script, s *State) { s.Traces[gems].Rows[0].Remaining-- }},
		{"wrong", "early", func(w *script, _ *State) { w.Boundaries[gems].NotBefore = time.Time{}.Add(time.Minute) }},
		{"wrong", "unearned", func(w *script, _ *State) { delete(w.Boundaries, tooLate) }},
		{"wrong", "declined", func(w *script, _ *State) { w.Requests[0].Answer = workload.Declined }},
		{"missing", "grant", func(_ *script, s *State) { s.Traces[gems].Results = nil }},
		{"missing", "parked", func(_ *script, s *State) { s.ParkedResults = nil }},
		{"untrue", "outcome", func(_ *script, s *State) {
			s.Traces[tooLate].Results = append(s.Traces[tooLate].Results, Result{UID: "bob", Outcome: "granted", Items: "11:1"})
		}},
		{"untrue", "time", func(_ *script, s *State) {
			s.Traces[last].Results = append(s.Traces[last].Results, Result{UID: "ada", Outcome: "granted", Items: "11:1", SettledAt: "later"})
		}},
		{"untrue", "failed", func(_ *script, s *State) {
			s.Failed["other"] = Failure{Parking: Parking{"purchase", "unsent", "failed"}}
		}},
		{"wrong", "failed in an outage", func(w *script, _ *State) { w.Outages = []workload.Outage{{From: time.Unix(4, 0), To: time.Unix(6, 0)}} }},
		{"wrong", "still failed", func(_ *script, s *State) {
			s.Parked = append(s.Parked, Parked{s.Failed["held up"].Parking, "from ada"})
		}},
		{"untrue", "parked", func(_ *script, s *State) { s.ParkedResults["other"] = Parking{"purchase", "last", "conflict"} }},
	} {
		t.Run(c.finding+" "+c.name, func(t *testing.T) {
			script, state := sound()
			v := Check(script, state)
			require.True(t, v.Clean(), "%+v", v)
			c.spoil(script, state)
			v = Check(script, state)
			require.False(t, v.Clean())
			for name, f := range map[string]Finding{
				"lost": v.Lost, "doubled": v.Doubled, "oversold": v.Oversold, "wrong": v.Wrong, "missing": v.ResultsMissing, "untrue": v.ResultsUntrue,
			} {
				require.Equal(t, name == c.finding, f.Count == 1, "%+v", v)
			}
		})
	}
}
