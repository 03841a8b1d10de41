package checker

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const lantern, giftBox = 11, 102

var (
	gems     = workload.Key{Source: 3, ID: "gems"}
	last     = workload.Key{Source: 3, ID: "last"}
	tooLate  = workload.Key{Source: 3, ID: "too-late"}
	disputed = workload.Key{Source: 3, ID: "disputed-1"}
	potion   = workload.Key{Source: 3, ID: "potion"}
	renewal  = workload.Key{Source: 3, ID: "renewal"}
	gift     = workload.Key{Source: 3, ID: "gift"}
	nextDay  = workload.Key{Source: 3, ID: "next-day"}
	bought   = workload.Key{Source: 5, ID: "drill:buy"}
)

func some(id, quantity int) workload.Item { return workload.Item{ID: id, Quantity: quantity} }

func told(revision int, uid, outcome, refundID string, item workload.Item) Result {
	return Result{ID: strconv.Itoa(revision), Revision: revision, UID: uid, Outcome: outcome, RefundID: refundID, Items: []ResultItem{{Item: item}}}
}

// sound is a small drill that went well.
func sound() (*workload.Script, *State) {
	const gem = workload.Gem
	w, s, at := &workload.New(1, 0).Script, NewState(), time.Unix(0, 0)
	w.Stocks = map[int]int{lantern: 1}
	grant := func(key workload.Key, uid string, asked, given workload.Item) *Row {
		w.Boundaries[key] = &workload.Boundary{Claims: []workload.Claim{{UID: uid, Asked: workload.Items{asked}, Day: key.ID}}}
		s.Traces[key] = &Trace{
			[]Receipt{{UID: uid, Asked: workload.Items{asked}.String(), Outcome: "granted", Revision: 1}},
			[]Row{{UID: uid, Item: given, Remaining: given.Quantity, At: at}}, []Result{told(1, uid, "granted", "", given)},
		}
		return &s.Traces[key].Rows[0]
	}

	row := grant(gems, "ada", some(gem, 50), some(gem, 50))
	row.Remaining, row.Drawn, w.Gems["ada"] = 28, 22, 28
	w.Boundaries[gems].Claims = append(w.Boundaries[gems].Claims, workload.Claim{UID: "eve", Asked: workload.Items{row.Item}, Line: "from eve"})
	row = grant(workload.Key{Source: 3, ID: "card"}, "ada", some(workload.RenameCard, 1), some(workload.RenameCard, 1))
	row.Remaining, row.Drawn = 0, 1
	pass := some(workload.Pass, 1)
	grant(bought, "ada", pass, pass).End = at.Add(workload.PassLasts)
	grant(renewal, "ada", pass, pass).End = at.Add(2 * workload.PassLasts)
	w.Requests = []workload.Request{
		{Key: "use", UID: "ada", Item: some(gem, 2), Answer: workload.Done},
		{Key: "rename", UID: "ada", Name: "hero", Item: row.Item, Answer: workload.Done},
		{Key: "buy", UID: "ada", Item: workload.Price(pass), Buys: pass, Answer: workload.Done},
	}
	for _, r := range w.Requests {
		s.Spends[r.Key] = Spend{r.UID, r.Item}
	}
	s.Names["ada"] = "hero"

	grant(last, "ada", some(lantern, 1), some(lantern, 1))
	grant(tooLate, "bob", some(lantern, 1), some(lantern, 1))
	t := s.Traces[tooLate]
	t.Rows, t.Receipts[0].Outcome, t.Receipts[0].Reason = nil, "refused", "sold_out"
	t.Results[0].Outcome, t.Results[0].Reason, t.Results[0].ItemID = "refused", "sold_out", lantern
	grant(gift, "bob", some(giftBox, 1), some(gem, 7))
	s.Traces[gift].Results[0].LeftOut = workload.Items{some(lantern, 1)}
	grant(workload.Key{Source: 3, ID: "day"}, "bob", some(workload.DailyPack, 2), some(gem, 160))
	grant(nextDay, "bob", some(workload.DailyPack, 1), some(gem, 80))
	row = grant(potion, "bob", some(workload.Potion, 3), some(workload.Potion, 3))
	row.Remaining, row.Expired, row.End, row.Ended = 0, 3, at.Add(workload.PotionLasts), true

	// A whole refund comes before its order, and is reversed after a partial one.
	row = grant(disputed, "bob", some(gem, 9), some(gem, 9))
	row.Remaining, row.Revoked, row.Drawn = 5, 4, 4
	w.Boundaries[disputed].Refunds = []workload.Refund{{ID: "all", Reversed: true}, {ID: "part", Items: workload.Items{some(gem, 4)}}}
	t = s.Traces[disputed]
	t.Receipts[0].Outcome, t.Receipts[0].Revision = "partly_revoked", 4
	t.Results = []Result{
		told(1, "", "revoked", "all", some(gem, 0)), told(2, "bob", "refused", "", some(gem, 9)),
		told(3, "bob", "revoked", "part", some(gem, 0)), told(4, "bob", "granted", "all", some(gem, 5)),
	}
	t.Results[1].Reason = "refunded"

	w.Boundaries[workload.Key{Source: 3, ID: "maybe"}] = &workload.Boundary{Claims: []workload.Claim{{UID: "bob"}}, Unconfirmed: true}
	w.Unrewarded["m"], s.Likes["m"] = workload.Likes{Likers: 9}, workload.Likes{Likers: 9}
	conflict := Parking{"purchase", "gems", "conflict"}
	s.Parked, s.ParkedResults = []Parked{{conflict, "from eve"}}, map[string]Parking{"id": conflict, "early": {"purchase", disputed.ID, "waiting"}}
	s.Failed["held up"] = Failure{Parking{"purchase", "last", "failed"}, time.Unix(5, 0)}
	return w, s
}

func TestEachErrorIsFound(t *testing.T) {
	type script = workload.Script
	forget := func(w *script, s *State, key workload.Key) { delete(w.Boundaries, key); delete(s.Traces, key) }
	takeBack := func(s *State, units int) {
		row := &s.Traces[disputed].Rows[0]
		row.Remaining, row.Revoked, row.Drawn = row.Quantity-units, units, units
	}
	// reverse has the partial refund reversed too, with a result that tells of so many units.
	reverse := func(w *script, s *State, units int) {
		t := s.Traces[disputed]
		takeBack(s, 0)
		w.Boundaries[disputed].Refunds[1].Reversed, t.Receipts[0].Outcome, t.Receipts[0].Revision = true, "granted", 5
		t.Results = append(t.Results, told(5, "bob", "reinstated", "part", some(workload.Gem, units)))
	}
	for _, c := range []struct {
		finding, name string
		spoil         func(*script, *State)
	}{
		{"lost", "order", func(_ *script, s *State) { delete(s.Traces, tooLate) }},
		{"lost", "refund", func(w *script, _ *State) { w.Boundaries[gems].Refunds = []workload.Refund{{}} }},
		{"lost", "by a refusal", func(w *script, s *State) { w.Stocks[lantern] = 2; forget(w, s, gift) }},
		{"lost", "like", func(_ *script, s *State) { s.Likes["m"] = workload.Likes{Likers: 8} }},
		{"lost", "garbage", func(w *script, _ *State) { w.Garbage = map[string]string{"{": "malformed"} }},
		{"lost", "conflict", func(_ *script, s *State) { s.Parked, s.ParkedResults = nil, nil }},
		{"lost", "spend", func(w *script, _ *State) {
			w.AddRequest(workload.Request{Key: "other", Item: some(workload.Gem, 1), Answer: workload.Done})
		}},
		{"lost", "name", func(_ *script, s *State) { s.Names["ada"] = "ada" }},
		{"doubled", "receipt", func(_ *script, s *State) { s.Traces[last].Receipts = append(s.Traces[last].Receipts, Receipt{}) }},
		{"doubled", "like", func(_ *script, s *State) { s.Likes["m"] = workload.Likes{Likers: 10} }},
		{"doubled", "spend", func(w *script, _ *State) { w.Requests[0].Item.Quantity = 1 }},
		{"oversold", "stock", func(w *script, _ *State) { w.Stocks[workload.Gem] = 4 }},
		{"wrong", "user", func(_ *script, s *State) { s.Traces[last].Rows[0].UID = "eve" }},
		{"wrong", "balance", func(_ *script, s *State) { s.Traces[last].Rows[0].Remaining-- }},
		{"wrong", "early", func(w *script, _ *State) { w.Boundaries[gems].NotBefore = time.Time{}.Add(time.Minute) }},
		{"wrong", "unearned", func(w *script, _ *State) { delete(w.Boundaries, tooLate) }},
		{"wrong", "declined", func(w *script, _ *State) { w.Requests[0].Answer = workload.Declined }},
		{"missing", "grant", func(_ *script, s *State) { s.Traces[gems].Results = nil }},
		{"missing", "parked", func(_ *script, s *State) { s.ParkedResults = nil }},
		{"untrue", "outcome", func(_ *script, s *State) {
			s.Traces[tooLate].Results = append(s.Traces[tooLate].Results, told(2, "bob", "granted", "", some(lantern, 1)))
		}},
		{"untrue", "time", func(_ *script, s *State) {
			s.Traces[last].Results = append(s.Traces[last].Results, s.Traces[last].Results[0])
			s.Traces[last].Results[1].SettledAt = time.Unix(1, 0)
		}},
		{"untrue", "failed", func(_ *script, s *State) {
			s.Failed["other"] = Failure{Parking: Parking{"purchase", "unsent", "failed"}}
		}},
		{"wrong", "failed in an outage", func(w *script, _ *State) { w.Outages = []workload.Outage{{From: time.Unix(4, 0), To: time.Unix(6, 0)}} }},
		{"wrong", "still failed", func(_ *script, s *State) {
			s.Parked = append(s.Parked, Parked{s.Failed["held up"].Parking, "from ada"})
		}},
		{"untrue", "parked", func(_ *script, s *State) { s.ParkedResults["other"] = Parking{"purchase", "last", "conflict"} }},

		{"lost", "reversal", func(w *script, _ *State) { w.Boundaries[disputed].Refunds[1].Reversed = true }},
		{"lost", "part of a refund", func(_ *script, s *State) { takeBack(s, 3) }},
		{"doubled", "partial refund", func(_ *script, s *State) { takeBack(s, 8) }},
		{"wrong", "still waiting", func(_ *script, s *State) { s.Parked = append(s.Parked, Parked{s.ParkedResults["early"], "a reversal"}) }},
		{"wrong", "drawn for nothing", func(_ *script, s *State) { s.Traces[last].Rows[0].Remaining, s.Traces[last].Rows[0].Drawn = 0, 1 }},
		{"wrong", "case", func(w *script, _ *State) { w.Gems["ada"]-- }},
		{"missing", "reversal", func(_ *script, s *State) { s.Traces[disputed].Results = s.Traces[disputed].Results[:3] }},
		{"untrue", "shared id", func(_ *script, s *State) { s.Traces[disputed].Results[2].ID = "1" }},
		{"untrue", "shared revision", func(_ *script, s *State) { s.Traces[disputed].Results[2].Revision = 2 }},
		{"untrue", "order of steps", func(_ *script, s *State) { r := s.Traces[disputed].Results; r[1].Revision, r[2].Revision = 3, 2 }},
		{"untrue", "granted again", func(_ *script, s *State) { s.Traces[disputed].Results[3].Items[0].Quantity = 9 }},
		{"untrue", "returned", func(w *script, s *State) { reverse(w, s, 3) }},
		{"untrue", "balance not reached", func(w *script, s *State) {
			t := s.Traces[gems]
			w.Boundaries[gems].Refunds, w.Gems["ada"] = []workload.Refund{{ID: "R", Items: workload.Items{some(workload.Gem, 4)}}}, 24
			t.Receipts[0].Outcome, t.Receipts[0].Revision, t.Rows[0].Remaining, t.Rows[0].Revoked, t.Rows[0].Drawn = "partly_revoked", 2, 24, 4, 26
			t.Results = append(t.Results, told(2, "ada", "partly_revoked", "R", some(workload.Gem, 3)))
			t.Results[1].Items[0].Spent = 1
		}},
		{"untrue", "refused item", func(_ *script, s *State) { s.Traces[tooLate].Results[0].ItemID = workload.Gem }},
		{"untrue", "left out", func(_ *script, s *State) { s.Traces[gift].Results[0].LeftOut = nil }},
		{"lost", "optional", func(w *script, s *State) { w.Stocks[lantern] = 2; forget(w, s, tooLate) }},
		{"oversold", "day", func(w *script, _ *State) { w.Boundaries[nextDay].Claims[0].Day = "day" }},
		{"oversold", "bundle", func(w *script, _ *State) { w.Stocks[workload.DailyPack] = 2 }},
		{"wrong", "extended", func(_ *script, s *State) { s.Traces[potion].Rows[0].End = time.Unix(3, 0) }},
		{"wrong", "expired early", func(_ *script, s *State) { s.Traces[potion].Rows[0].Ended = false }},
		{"wrong", "spent late", func(_ *script, s *State) { s.Traces[potion].Rows[0].LastDraw = time.Unix(2, 0) }},
		{"wrong", "unstacked", func(_ *script, s *State) { s.Traces[renewal].Rows[0].End = s.Traces[bought].Rows[0].End }},
		{"wrong", "item without price", func(w *script, _ *State) { delete(w.Boundaries, bought) }},
		{"lost", "price without item", func(w *script, s *State) {
			forget(w, s, renewal)
			forget(w, s, bought)
			w.AddRequest(w.Requests[2])
		}},
		{"lost", "by a denial", func(w *script, _ *State) {
			w.AddRequest(workload.Request{Key: "other", Buys: some(workload.Pass, 1), Answer: workload.Declined, Denial: "sold_out"})
		}},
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
