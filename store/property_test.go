package store_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// history drives the store and the model through the same steps.
type history struct {
	*stage
	ctx context.Context
	// store is the one of replicas that takes the next step.
	store    *store.Store
	replicas []*store.Store
	model    *model
	// narrow keeps to one user's orders of a few items, so that their refunds get in each other's way.
	narrow bool
	sent   []modelEvent
	asked  []modelRequest
	seen   map[string]int
}

var operator = action.Operator{Name: "test", Note: "test"}

// checkSeeded checks a property from fixed seeds. It sets flags, so its test must not be
// parallel. Explore further with -rapid.seed=N -rapid.checks=N.
func checkSeeded(t *testing.T, checks string, property func(*rapid.T)) {
	// The seeds are far apart, since rapid counts up from each.
	seeds := []string{"20270102", "1000000007", "987654321987"}
	if ownSeed() {
		seeds = []string{flag.Lookup("rapid.seed").Value.String()}
	}
	for _, seed := range seeds {
		var defaults []*flag.Flag
		for name, value := range map[string]string{"rapid.seed": seed, "rapid.checks": checks, "rapid.nofailfile": "true", "rapid.shrinktime": "5s"} {
			if f := flag.Lookup(name); f.Value.String() == f.DefValue {
				defaults = append(defaults, f)
				require.NoError(t, f.Value.Set(value))
			}
		}
		rapid.Check(t, property)
		for _, f := range defaults {
			require.NoError(t, f.Value.Set(f.DefValue))
		}
	}
}

func ownSeed() bool { return flag.Lookup("rapid.seed").Value.String() != "0" }

func TestRandomHistoriesMatchTheModel(t *testing.T) {
	s, seen := newStage(t), map[string]int{}
	replicas := []*store.Store{s.Store, s.ReplicaWithRedis()}
	checkSeeded(t, "25", func(rt *rapid.T) {
		h := &history{stage: s, ctx: t.Context(), replicas: replicas, model: newModel(seen), narrow: rapid.Bool().Draw(rt, "narrow"), seen: seen}
		h.run(rt)
	})
	t.Log(seen)
	for _, c := range []string{
		"spent from several rows", "renamed", "repeated", "key_reused", "unknown_item", "not_spendable", "not_enough", "waiting",
		"renames_off", "name_taken", "same_name", "no_rename_card", "campaign revoked", "campaign cancelled",
		"buy ", "buy not_enough", "buy limit_reached", "buy sold_out", "buy paused", "repaid", "left out", "purchase refused expired",
		"refund partly_revoked", "refund released after waiting", "refund_reversal released after waiting", "refund_reversal reinstated",
		"refund_reversal granted", "refund_reversal parked blocked", "adjustment granted", "adjustment revoked",
		"taken from the balance", "returned to another row", "covered a refund", "restored time", "needed no room",
	} {
		assert.True(t, seen[c] > 0 || ownSeed(), "no history had the case %q; choose other seeds", c)
	}
}

func (h *history) run(t *rapid.T) {
	h.reset(h.model.catalog())
	h.store = h.Store
	h.advance(1)
	t.Repeat(map[string]func(*rapid.T){
		"batch": h.batch, "batch again": h.batch, "and again": h.batch, "another batch": h.batch, "catalog": h.changeCatalog, "pause": h.pause,
		"request": h.request, "ask together": h.requests, "requests": h.requests, "revoke": h.revokeCampaign,
		"time passes": h.timePasses, "discard": h.discard, "": h.check,
	})
	h.checkResults(t)
	require.Empty(t, h.Audit())
}

func (h *history) advance(seconds int) {
	h.model.advance(seconds)
	h.setClock(modelTime(h.model.now))
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (h *history) drawEvent(t *rapid.T) modelEvent {
	now := h.model.now
	e := modelEvent{
		typ: oneOf(t, "type", "purchase", "refund", "refund_reversal", "purchase", "refund", "adjustment", "campaign", "like", "like", "registration", "quest"),
		id:  fmt.Sprint("b", rapid.IntRange(0, 11).Draw(t, "id")), uid: "u0", sent: max(now-oneOf(t, "backlog", 0, 0, 0, modelDay), 1),
	}
	items := []int{1, 1, 8, 1, 6, 10}
	if !h.narrow {
		// Mostly the boundary's own user, so that conflicts are the exception.
		items, e.uid = []int{1, 5, 4, 9, 1, 10, 2, 3, 11, 6, 8, 7}, oneOf(t, "uid", append(slices.Repeat([]string{fmt.Sprint("u", e.id[len(e.id)-1]%3)}, 8), "u1", "u3")...)
	}
	switch {
	case e.typ != "adjustment" && rapid.IntRange(0, 19).Draw(t, "garbage") == 17:
		return modelEvent{typ: e.typ, garbage: oneOf(t, "garbage", "oops", `{"uid":`, "[]")}
	case e.typ == "registration":
		e.id, e.name = "", oneOf(t, "name", "", "ada", "Ada", "bob")
	case e.typ == "like":
		e.liker, e.likeCount = oneOf(t, "liker", "", "x", "y", "z"), oneOf(t, "count", 0, 0, 0, 1, 2, 3)
	case e.amends():
		h.aim(t, &e)
	default:
		for range rapid.IntRange(1, 3).Draw(t, "lines") {
			e.items = append(e.items, [2]int{oneOf(t, "item", items...), rapid.IntRange(1, 2).Draw(t, "quantity")})
		}
		e.until = oneOf(t, "valid_until", 0, 0, 0, now+5*modelHour, now+2*modelDay)
		if e.typ == "adjustment" {
			e.byOperator, e.takes, e.sent = true, rapid.Bool().Draw(t, "takes"), now
		} else {
			e.deliverAt = oneOf(t, "deliver_at", 0, 0, 0, 0, 0, now+10*modelHour)
		}
	}
	return e
}

// aim has a refund or a reversal mostly concern an order that there is, and a reversal a refund that there is.
func (h *history) aim(t *rapid.T, e *modelEvent) {
	e.source, e.uid, e.refundID = oneOf(t, "source", "purchase", "purchase", "purchase", "quest"), oneOf(t, "refund's uid", "", e.uid), oneOf(t, "refund_id", "r1", "", "r2")
	var orders []*modelOrder
	for _, boundary := range slices.Sorted(maps.Keys(h.model.orders)) {
		if o := h.model.orders[boundary]; o.source != "adjustment" && (o.refunds != nil || e.typ == "refund" && len(o.asked) > 0) {
			orders = append(orders, o)
		}
	}
	lines := [][2]int{{1, 1}}
	if len(orders) > 0 && rapid.IntRange(0, 5).Draw(t, "blindly") < 5 {
		o := orders[rapid.IntRange(0, len(orders)-1).Draw(t, "order")]
		e.source, e.id = o.source, o.id
		if o.source == "campaign" || o.source == "exchange" || o.arrived && rapid.IntRange(0, 7).Draw(t, "operator") == 5 {
			e.byOperator, e.uid, e.refundID = true, o.uid, ""
			return
		}
		for _, item := range slices.Sorted(maps.Keys(o.asked)) {
			lines = append(lines, [2]int{item, 1}, [2]int{item, 2})
		}
		if e.typ != "refund" {
			e.refundID = o.refunds[rapid.IntRange(0, len(o.refunds)-1).Draw(t, "refund")].id
		}
	}
	if e.typ == "refund" {
		e.items = rapid.SliceOfN(rapid.SampledFrom(lines), 0, 2).Draw(t, "items")
	}
}

func (h *history) batch(t *rapid.T) {
	var events []grants.Event
	var want []string
	for range rapid.IntRange(1, 12).Draw(t, "events") {
		var e modelEvent
		if len(h.sent) > 0 && rapid.IntRange(0, 3).Draw(t, "replay") == 3 {
			if e = rapid.SampledFrom(h.sent).Draw(t, "earlier"); e.byOperator {
				e.sent = h.model.now
			}
		} else {
			e = h.drawEvent(t)
		}
		t.Logf("%s %s operator=%t takes=%t sent=%d", e.typ, e.json(), e.byOperator, e.takes, e.sent)
		h.sent, events, want = append(h.sent, e), append(events, e.event()), append(want, h.model.receive(e))
	}

	// A preview's later batches do not see the units that its earlier ones took.
	preview, half := h.store.NewPreview(0), 0
	for half < len(events)/2 && !events[half].Amends() && !events[half].Takes {
		half++
	}
	first, err := preview.Decide(h.ctx, events[:half])
	require.NoError(t, err)
	second, err := preview.Decide(h.ctx, events[half:])
	require.NoError(t, err)
	require.Equal(t, want, storetest.Outcomes(slices.Concat(first, second)), "preview")

	verdicts, err := h.store.Settle(h.ctx, events)
	require.NoError(t, err)
	require.Equal(t, want, storetest.Outcomes(verdicts))
}

func (h *history) apply() { storetest.Apply(h.test, h.store, h.model.catalog()) }

func (h *history) changeCatalog(t *rapid.T) {
	before, m := h.model.catalog(), h.model
	switch rapid.IntRange(0, 7).Draw(t, "change") {
	case 0:
		m.sources["quest"], m.retired["quest"] = 100, m.sources["quest"] != 0 && !m.retired["quest"]
	case 1:
		m.items[7] = &modelItem{}
	case 2:
		m.items[5].stock += 3
	case 3:
		m.items[4].retired = !m.items[4].retired
	case 4: // a stock for an item that is already out
		m.items[1].stock = m.out("", 1, 0) + 4
	case 5:
		m.items[1].stock = 0
	case 6:
		m.renameCard = 1 - m.renameCard
	case 7:
		m.items[9].contains[0][1]++
	}
	if h.apply(); m.catalog() != before {
		m.rulesChanged()
	}
}

func (h *history) pause(t *rapid.T) {
	target := rapid.SampledFrom([]action.PauseTarget{
		{Source: "purchase"}, {Source: "like"}, {ItemID: 2}, {ItemID: 3}, {ItemID: 5}, {ItemID: 9}, {Source: "exchange"},
	}).Draw(t, "target")
	name, act := strings.TrimPrefix(target.String(), "the "), admin.Pause
	if h.model.paused[name] {
		act = admin.Resume
	}
	_, err := act(h.ctx, h.store, operator, target)
	require.NoError(t, err)
	h.model.paused[name] = !h.model.paused[name]
	h.model.rulesChanged()
}

func (h *history) timePasses(t *rapid.T) { h.advance(oneOf(t, "hours", 7, 24, 3) * modelHour) }

func (h *history) discard(t *rapid.T) {
	reason := rapid.SampledFrom([]grants.Reason{grants.Malformed, grants.Conflict, grants.UnknownItem, grants.Blocked}).Draw(t, "reason")
	_, err := admin.DiscardParked(h.ctx, h.store, report.ParkedFilter{Reasons: []grants.Reason{reason}}, operator)
	require.NoError(t, err)
	h.model.parked = slices.DeleteFunc(h.model.parked, func(p *modelParked) bool {
		if p.reason == string(reason) {
			h.model.dismissed[p.event.identity()] = true
		}
		return p.reason == string(reason)
	})
}

// check releases what is due, and compares all that is stored.
func (h *history) check(t *rapid.T) {
	for released := 1; released > 0; {
		events, _, err := h.store.Release(h.ctx, 1000)
		require.NoError(t, err)
		released = len(events)
	}
	h.model.release()
	require.Equal(t, h.model.state(), h.Rows(storedState))
	// Without their later tries, waiting events go on only if their orders wake them.
	h.Exec(`update grantworker.parked_events set due_at = '2999-01-01' where reason = 'waiting'`)
	h.advance(1)
	h.store = h.replicas[rapid.IntRange(0, 1).Draw(t, "replica")]
	h.replicas[1].GuessBlindly()
}

// checkResults wants each order's results to have ids of their own, and revisions in the order of the events.
func (h *history) checkResults(t *rapid.T) {
	got, want, distinct, parked := map[string][]string{}, map[string][]string{}, map[string]bool{}, 0
	for _, r := range relayResults(t, h.store) {
		if r.Outcome == grants.Parked {
			parked++
			continue
		}
		boundary := fmt.Sprint(h.model.sources[r.Source], "_", r.BusinessID)
		for _, key := range []string{r.ID, fmt.Sprint(boundary, " ", r.Revision)} {
			require.False(t, distinct[key], key)
			distinct[key] = true
		}
		got[boundary] = append(got[boundary], strings.TrimSpace(string(r.Outcome)+" "+string(r.Reason)))
	}
	for boundary, o := range h.model.orders {
		want[boundary] = o.results
	}
	require.Equal(t, want, got)
	require.GreaterOrEqual(t, parked, len(h.model.parked)+len(h.model.dismissed))
}
