package store_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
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
	test  *testing.T
	ctx   context.Context
	store *store.Store
	rig   *storetest.Rig
	model *model
	sent  []modelEvent
	asked []modelRequest
	// seen counts, over all histories, the cases that chance has to bring about.
	seen map[string]int
}

var operator = action.Operator{Name: "test", Note: "test"}

// Explore further with -rapid.seed=N -rapid.checks=N.
func TestRandomHistoriesMatchTheModel(t *testing.T) {
	t.Parallel()
	// The seeds are far apart, since rapid counts up from each.
	seeds, ownSeed := []string{"20270102", "1000000007", "987654321987"}, flag.Lookup("rapid.seed").Value.String()
	if ownSeed != "0" {
		seeds = []string{ownSeed}
	}
	defer flag.Set("rapid.seed", ownSeed) //nolint:errcheck // It had this value before.
	for name, value := range map[string]string{"rapid.checks": "25", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, flag.Set(name, value))
		}
	}
	r, seen := storetest.New(t, ""), map[string]int{}
	stores := []*store.Store{r.Store, r.ReplicaWithRedis()}
	for _, seed := range seeds {
		require.NoError(t, flag.Set("rapid.seed", seed))
		rapid.Check(t, func(rt *rapid.T) {
			h := &history{test: t, ctx: t.Context(), rig: r, model: newModel(), store: stores[rapid.IntRange(0, 1).Draw(rt, "store")], seen: seen}
			h.run(rt)
		})
	}
	t.Log(seen)
	for _, c := range []string{
		"spent from several rows", "renamed", "repeated", "waiting", "key_reused", "unknown_item", "not_spendable", "not_enough",
		"renames_off", "name_taken", "same_name", "no_rename_card",
		"purchase revoked", "purchase cancelled", "campaign revoked", "campaign cancelled", "spent before its revocation",
	} {
		assert.True(t, seen[c] > 0 || ownSeed != "0", "no history had the case %q; choose other seeds", c)
	}
}

func (h *history) run(t *rapid.T) {
	h.rig.Exec(`do $$ declare name text; begin
		for name in select tablename from pg_tables where schemaname = 'grantworker' and tablename !~ '^(rules|schema_)' loop
			execute 'delete from grantworker.' || name;
		end loop;
		update grantworker.rules set rules_version = rules_version + 1; end $$;
		delete from grantworker.parked_counts -- last, since a trigger writes to it`)
	h.apply()
	t.Repeat(map[string]func(*rapid.T){
		"batch": h.batch, "batch again": h.batch, "and again": h.batch, "catalog": h.changeCatalog, "pause": h.pause,
		"request": h.request, "ask together": h.requests, "requests": h.requests, "revoke": h.revoke,
		"time passes": h.timePasses, "discard": h.discard, "": h.check,
	})
	h.checkResults(t)
	require.Empty(t, h.rig.Audit())
}

func drawEvent(t *rapid.T) modelEvent {
	one := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	e := modelEvent{
		typ: one("type", "purchase", "purchase", "purchase", "like", "like", "refund", "registration", "campaign", "quest"),
		id:  fmt.Sprint("b", rapid.IntRange(0, 11).Draw(t, "id")),
	}
	// Mostly the boundary's own user, so that conflicts are the exception.
	if e.uid = fmt.Sprint("u", e.id[len(e.id)-1]%3); rapid.IntRange(0, 5).Draw(t, "other user") == 5 {
		e.uid = one("uid", "u0", "u1", "u2", "u3")
	}
	switch {
	case rapid.IntRange(0, 19).Draw(t, "garbage") == 19:
		return modelEvent{typ: e.typ, garbage: one("garbage", "oops", `{"uid":`, "[]")}
	case e.typ == "registration":
		e.id, e.name = "", one("name", "", "ada", "Ada", "bob")
	case e.typ == "like":
		e.liker, e.likeCount = one("liker", "", "x", "y", "z"), rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3}).Draw(t, "count")
	case e.typ == "refund":
		e.source, e.uid = one("source", "purchase", "purchase", "quest"), one("refund's uid", "", e.uid)
	default:
		for range rapid.IntRange(1, 3).Draw(t, "lines") {
			item := rapid.SampledFrom([]int{1, 5, 4, 9, 1, 5, 2, 3, 7}).Draw(t, "item")
			e.items = append(e.items, [2]int{item, rapid.IntRange(1, 2).Draw(t, "quantity")})
		}
		e.deliverAt = one("deliver_at", "", "", "", "", future)
	}
	return e
}

func (h *history) batch(t *rapid.T) {
	var events []grants.Event
	var want []string
	h.model.batch++
	for range rapid.IntRange(1, 12).Draw(t, "events") {
		var e modelEvent
		if len(h.sent) > 0 && rapid.IntRange(0, 3).Draw(t, "replay") == 3 {
			e = rapid.SampledFrom(h.sent).Draw(t, "earlier")
		} else {
			e = drawEvent(t)
		}
		t.Log(e.typ, e.json())
		h.sent, events, want = append(h.sent, e), append(events, grants.Decode(e.typ, []byte(e.json()))), append(want, h.model.receive(e))
	}

	preview, half := h.store.NewPreview(0), len(events)/2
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
	switch rapid.IntRange(0, 6).Draw(t, "change") {
	case 0:
		m.sources["quest"] = 100
	case 1:
		m.items[7] = &modelItem{cap: -1, stock: -1}
	case 2:
		m.items[5].stock += 3
	case 3:
		m.items[4].retired = !m.items[4].retired
	case 4: // a stock for an item that is already out
		m.items[1].stock = m.out("", 1) + 4
	case 5:
		m.items[1].stock = -1
	case 6:
		m.renameCard = 1 - m.renameCard
	}
	if h.apply(); m.catalog() != before {
		m.rulesChanged()
	}
}

func (h *history) pause(t *rapid.T) {
	target := rapid.SampledFrom([]action.PauseTarget{
		{Source: "purchase"}, {Source: "like"}, {ItemID: 2}, {ItemID: 3}, {ItemID: 5}, {ItemID: 9},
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

// timePasses brings the scheduled events' time into the past.
func (h *history) timePasses(t *rapid.T) {
	h.rig.Exec(`update grantworker.parked_events set due_at = now(),
		payload = convert_to(replace(convert_from(payload, 'UTF8'), '` + future + `', '` + past + `'), 'UTF8')
		where reason = 'scheduled'`)
	for _, p := range h.model.parked {
		if p.reason == "scheduled" {
			p.due, p.event.deliverAt = true, past
		}
	}
}

func (h *history) discard(t *rapid.T) {
	reason := rapid.SampledFrom([]grants.Reason{grants.Malformed, grants.Conflict, grants.UnknownItem}).Draw(t, "reason")
	_, err := admin.DiscardParked(h.ctx, h.store, report.ParkedFilter{Reasons: []grants.Reason{reason}}, operator)
	require.NoError(t, err)
	h.model.parked = slices.DeleteFunc(h.model.parked, func(p *modelParked) bool {
		if p.reason == string(reason) {
			h.model.dismissed[p.identity] = true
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
	state := h.rig.Rows(`
		select concat_ws(' ', 'row', idempotent, uid, quantity, remaining, revoked_quantity) collate "C" from grantworker.user_backpack
		union all select concat_ws(' ', 'receipt', source || '_' || business_id, uid, outcome, reason) from grantworker.receipts
		union all select concat_ws(' ', 'parked', reason, type, convert_from(payload, 'UTF8')) collate "C" from grantworker.parked_events
		union all select concat_ws(' ', 'name', uid, name) from grantworker.users
		union all select concat_ws(' ', 'request', business_id, reason) from grantworker.ledger where source = 7 and line = 0
		union all select concat_ws(' ', 'draw', business_id, line, uid, purpose, quantity, 'of', concat_ws('_', item_id, drawn_source, drawn_id))
			from grantworker.ledger where source = 7 and quantity > 0
		union all select concat_ws(' ', 'stock', id, stock - granted) from grantworker.item_config where stock is not null
		order by 1`)
	require.Equal(t, h.model.state(), state)
}

// checkResults compares the outbox with what the model's receipts imply.
func (h *history) checkResults(t *rapid.T) {
	got, parked := []string{}, 0
	for more := true; more; {
		var err error
		more, err = h.store.Relay(h.ctx, time.Minute, func(_ context.Context, messages []store.OutboxMessage) (int, error) {
			for _, message := range messages {
				var body struct {
					Results []grants.Result `json:"results"`
				}
				require.NoError(t, json.Unmarshal(message.Body, &body))
				for _, result := range body.Results {
					if result.Outcome == grants.Parked {
						parked++
					} else {
						got = append(got, result.ID)
					}
				}
			}
			return len(messages), nil
		})
		require.NoError(t, err)
	}
	want := []string{}
	for boundary, r := range h.model.receipts {
		if r.outcome == "refused" {
			want = append(want, boundary+"_refused")
		} else if !r.awaitsOrder {
			want = append(want, boundary+"_granted")
		}
		if r.refunded {
			want = append(want, boundary+"_revoked")
		}
	}
	require.ElementsMatch(t, want, got)
	require.GreaterOrEqual(t, parked, len(h.model.parked)+len(h.model.dismissed))
}
