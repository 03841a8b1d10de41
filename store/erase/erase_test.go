package erase_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minlz"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/erase"
	"github.com/grantworker/grantworker/store/report"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

const (
	uid     = "ada-77"
	catalog = `
items:
  - {id: 1, name: Card, kind: consumable}
  - {id: 2, name: Badge, kind: badge}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 11, name: Lantern, kind: consumable, stock: 100, max_per_user: 2}
  - {id: 20, name: Pass, kind: pass, lasts: 30d}
  - {id: 30, name: Sword, kind: consumable, price: [{item_id: 10, quantity: 3}]}
rewards:
  registration: {items: [{item_id: 1}]}
  like: {more_than: 2, items: [{item_id: 2}]}
sources: [{name: checkin, number: 100, allowed_items: [10]}]
rename_card: 1`
)

var (
	support = action.Operator{Name: "support", Note: "Lovelace (user ada-77) wrote in"}
	clerk   = action.Operator{Name: "clerk", Note: "T-1"}
)

type rig struct {
	*storetest.Rig
	t *testing.T
	// sent is every event so far, for a replay.
	sent []string
	// by is who erases.
	by action.Operator
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{Rig: storetest.New(t, catalog), t: t, by: clerk}
}

// events reads lines of a type and a payload, in which @ is the uid.
func events(lines ...string) (all []grants.Event) {
	for _, line := range lines {
		typ, payload, _ := strings.Cut(strings.ReplaceAll(line, "@", uid), " ")
		e := grants.Decode(typ, []byte(payload))
		if e.ID != uid+"-11" { // Nothing links that refund to the user when it is tallied.
			e.Run = "run"
		}
		all = append(all, e)
	}
	return all
}

// settle settles each line of a script by itself. A line is an event, an arrow and the outcome.
func (r *rig) settle(script string) {
	r.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		event, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		verdicts, err := r.Settle(r.t.Context(), events(event))
		require.NoError(r.t, err)
		assert.Equal(r.t, []string{want}, storetest.Outcomes(verdicts), "%s: %s", event, verdicts[0].Detail)
		r.sent = append(r.sent, event)
	}
}

func (r *rig) answer(request decide.Request) decide.Denial {
	request.Caller, request.UID = "game", uid
	a, err := r.Answer(r.t.Context(), request)
	assert.NoError(r.t, err)
	return a.Denial
}

func (r *rig) erase(uids ...string) erase.Report {
	r.t.Helper()
	done, err := erase.Users(r.t.Context(), r.Replica(), erase.Request{UIDs: uids, By: r.by})
	require.NoError(r.t, err)
	return done
}

// relay empties the outbox.
func (r *rig) relay() (results []grants.Result) {
	for more := true; more; {
		var err error
		more, err = r.Relay(r.t.Context(), time.Minute, func(_ context.Context, all []store.OutboxMessage) (int, error) {
			for _, m := range all {
				var body struct{ Results []grants.Result }
				require.NoError(r.t, json.Unmarshal(m.Body, &body, json.MatchCaseInsensitiveNames(true)))
				require.Len(r.t, body.Results, m.Count)
				results = append(results, body.Results...)
			}
			return len(all), nil
		})
		require.NoError(r.t, err)
	}
	return results
}

// dump returns each row of each table as text, with payloads and results spelled out.
func (r *rig) dump() (rows []string) {
	for _, table := range r.Rows(`select tablename from pg_tables where schemaname = 'grantworker' order by 1`) {
		rows = append(rows, r.Rows(`select '`+table+` ' || t::text || coalesce(encode((to_jsonb(t) ->> 'payload')::bytea, 'escape'), '')
			from grantworker.`+table+` t order by 1`)...)
	}
	var packed [][]byte
	require.NoError(r.t, r.DB.Pool.QueryRow(r.t.Context(), `select array(select body from grantworker.outbox order by id)`).Scan(&packed))
	for _, body := range packed {
		body, err := minlz.Decode(nil, body)
		require.NoError(r.t, err)
		rows = append(rows, "result "+string(body))
	}
	return rows
}

func (r *rig) traces() (found []string) {
	for _, row := range r.dump() {
		if text := strings.ToLower(row); strings.Contains(text, uid) || strings.Contains(text, "lovelace") || strings.Contains(text, "byron") {
			found = append(found, row)
		}
	}
	return found
}

// requireGone also requires that a replay finds everything settled, and changes nothing.
func (r *rig) requireGone() {
	r.t.Helper()
	r.relay()
	require.Empty(r.t, r.traces())
	require.Empty(r.t, r.Audit())
	r.requireReplayable()
}

func (r *rig) requireReplayable() {
	r.t.Helper()
	before, all := r.dump(), events(r.sent...)
	known, err := report.CountKnown(r.t.Context(), r.Store, all)
	require.NoError(r.t, err)
	assert.Equal(r.t, len(all), known)
	verdicts, err := r.Settle(r.t.Context(), all)
	require.NoError(r.t, err)
	for i, v := range verdicts {
		assert.Equal(r.t, grants.Duplicate, v.Outcome, r.sent[i])
	}
	require.True(r.t, slices.Equal(before, r.dump()), "the replay changed the database")
}

func (r *rig) live() {
	r.settle(`
		registration {"uid":"@","name":"Byron"} -> granted
		purchase {"order_id":"A1","uid":"@","item_id":10,"quantity":50} -> granted
		purchase {"order_id":"x@x2","uid":"@","item_id":10,"quantity":50} -> granted
		purchase {"order_id":"@-3","uid":"@","items":[{"item_id":11},{"item_id":20}]} -> granted
		purchase {"order_id":"A4","uid":"@","item_id":11,"quantity":2} -> refused limit_reached
		campaign {"campaign":"spring","uid":"@","item_id":10} -> granted
		refund {"order_id":"x@x2","refund_id":"@-r1","item_id":10,"quantity":5} -> partly_revoked
		refund {"order_id":"@-5","uid":"@"} -> revoked
		like {"message_id":"@/m1","author_uid":"@","liker_uid":"bob"} -> counted
		like {"message_id":"m2","author_uid":"@","like_count":3} -> granted
		like {"message_id":"m3","author_uid":"bob","liker_uid":"@"} -> counted
		like {"message_id":"m2","author_uid":"bob","liker_uid":"@"} -> parked conflict
		purchase {"order_id":"B1","uid":"bob","item_id":10} -> granted
		purchase {"order_id":"B1","uid":"@","item_id":10,"nick":"Byron"} -> parked conflict
		purchase {"order_id":"A1","uid":"bob","item_id":10} -> parked conflict
		purchase {"order_id":"@-3","uid":"bob","item_id":10} -> parked conflict
		purchase {"order_id":"x@x2","uid":"cy","item_id":10} -> parked conflict
		refund {"order_id":"@-3","refund_id":"@-r2","item_id":1,"by":"Byron"} -> parked conflict
		purchase {"order_id":"@-6","uid":"@","item_id":10,"deliver_at":"2100-01-01T00:00:00Z"} -> parked scheduled
		purchase {"order_id":"@-7","uid":"@","item_id":98} -> parked unknown_item
		purchase {"order_id":"@-8","uid":"@","item_id":99,"nick":"Byron"} -> parked unknown_item
		purchase {"order_id":"@-9","uid":"@","item_id":"Byron"} -> parked malformed
		quest {"id":"@-q","uid":"@","item_id":10,"nick":"Byron"} -> parked unknown_type
		registration [{"uid":"@","name":"Byron"},{"uid":"@.b","name":"Bea"} -> parked malformed
		registration {"uid":" @","name":"Lovelace"} -> parked malformed`)
	name, err := decide.NewUserName(uid, "Lovelace")
	require.NoError(r.t, err)
	require.Empty(r.t, r.answer(decide.Request{Key: "to-Lovelace", Rename: name}))
	require.Empty(r.t, r.answer(decide.Request{Key: uid + "-1", Use: grants.Line{ItemID: 10, Quantity: 60}, Reason: "revive Byron"}))
	require.Empty(r.t, r.answer(decide.Request{Key: uid + "-2", Buy: &decide.Buy{ItemID: 30, Quantity: 1}}))
	require.Equal(r.t, decide.NotEnough, r.answer(decide.Request{Key: uid + "-3", Use: grants.Line{ItemID: 1, Quantity: 9}}))
	_, err = r.Wear(r.t.Context(), uid, 2)
	require.NoError(r.t, err)
	for _, filter := range []report.ParkedFilter{{BusinessID: uid + "-8"}, {UID: "cy"}, {Type: "registration"}} {
		_, err = admin.DiscardParked(r.t.Context(), r.Store, filter, support)
		require.NoError(r.t, err)
	}
	verdicts, err := r.Settle(r.t.Context(), []grants.Event{{Type: grants.TypeAdjustment, ID: "T1", UID: uid, Items: grants.Lines{{ItemID: 10, Quantity: 1}}, ByOperator: true}})
	require.NoError(r.t, err)
	require.Equal(r.t, grants.Granted, verdicts[0].Outcome)
}

// others requires that a payload which other users share has lost only the mention, and then hides their uid from [rig.traces].
func (r *rig) others() {
	r.t.Helper()
	const shared = ` from grantworker.dismissed_events where payload like '[%'`
	require.Regexp(r.t, `^\[\{"uid":"erased-\w{32}","name":"erased"\},\{"uid":"ada-77.b","name":"Bea"\}$`, r.Rows(`select encode(payload, 'escape')` + shared)[0])
	r.Exec(`update grantworker.dismissed_events set payload = '' where digest = (select digest` + shared + `)`)
}

func TestErasureLeavesNoTraceAndNothingBringsTheUserBack(t *testing.T) {
	r := newRig(t)
	r.by = support
	r.live()
	const totals = `select concat_ws(' ', item_id, sum(quantity), sum(remaining), (select sum(granted) from grantworker.item_config),
		(select sum(likers) from grantworker.messages)) from grantworker.user_backpack group by item_id order by item_id`
	r.Exec(`update grantworker.actions set note = note || ', once Byron'`)
	r.Exec(`insert into grantworker.console_forms values ('k', now(), '{"lines":["Gave 1 gem."],"next":"/console/users/ada-77"}')`)
	before, figures := r.dump(), r.Rows(totals)
	preview, err := erase.Users(t.Context(), r.Store, erase.Request{UIDs: []string{uid, "nobody", uid}, Preview: true})
	require.NoError(t, err)
	require.Equal(t, before, r.dump())
	require.Positive(t, preview.Mentions)

	done := r.erase(append(storetest.Many(50, "other-%d"), uid, "nobody")...) // A long list is searched for in another way.
	require.Equal(t, erase.Records{Lines: done.Lines, Names: 1, Messages: 2, Likes: 1, Parked: 5, Dismissed: 1, Actions: 1}, done.Records)
	require.Equal(t, []any{done.Records, 2, 1}, []any{preview.Records, preview.Users, preview.Unknown})
	require.Equal(t, figures, r.Rows(totals))
	r.others()
	var refused []string
	for _, result := range r.relay() {
		if result.Reason == grants.Erased {
			refused = append(refused, result.BusinessID)
		}
		if result.BusinessID = ""; grants.UpstreamGivesIDs(result.Source) {
			result.ID, result.RefundID = "", ""
		}
		if result.UID == "" {
			require.NotContains(t, fmt.Sprint(result), uid)
		}
		require.NotContains(t, result.UID+result.Detail, `user "`+uid)
		require.NotEqual(t, uid, result.UID)
		require.NotEmpty(t, result.Outcome, "the other fields are kept")
	}
	require.Equal(t, []string{uid + "-6", uid + "-7"}, refused, "the shop can pay the parked orders back")
	r.requireGone()

	r.settle(`
		purchase {"order_id":"@-10","uid":"@","item_id":10,"deliver_at":"2100-01-01T00:00:00Z"} -> refused erased
		purchase {"order_id":"@-5","uid":"@","item_id":10} -> refused refunded
		refund_reversal {"order_id":"@-5"} -> refused erased
		refund {"order_id":"@-11","refund_id":"@-r3"} -> revoked
		purchase {"order_id":"@-11","uid":"@","item_id":10} -> refused refunded
		registration {"uid":"nobody","name":"Byron"} -> refused erased
		campaign {"campaign":"autumn","uid":"@","item_id":10} -> refused erased
		refund {"order_id":"A4","refund_id":"@-r4"} -> revoked
		refund {"order_id":"A1","refund_id":"@-r4"} -> parked conflict
		refund_reversal {"order_id":"x@x2","refund_id":"@-r1","uid":"@"} -> reinstated
		refund {"order_id":"@-3","uid":"@"} -> revoked
		refund {"order_id":"@-12","refund_id":"@-r5","uid":"@","item_id":10,"by":"Byron"} -> parked waiting
		purchase {"order_id":"x@x2","uid":"@","item_id":1} -> parked conflict
		purchase {"order_id":"@-13","uid":"@","quantity":"Byron"} -> parked malformed
		purchase {"order_id":"@-14","uid":"@","name":"Byron" -> parked malformed
		like {"message_id":"m3","author_uid":"bob","liker_uid":"nobody"} -> duplicate
		like {"message_id":"@/m1","author_uid":"@","liker_uid":"cy"} -> duplicate
		like {"message_id":"@/m4","author_uid":"@","like_count":3} -> refused erased
		like {"message_id":"m3","author_uid":"@","like_count":3} -> parked conflict`)
	first := r.relay()[0]
	require.Equal(t, []string{uid + "-10", ""}, []string{first.BusinessID, first.UID})
	require.Equal(t, decide.UserErased, r.answer(decide.Request{Key: uid + "-4", Use: grants.Line{ItemID: 10, Quantity: 1}}))
	named, err := admin.ImportNames(t.Context(), r.Store, &importing.NameFile{Rows: []importing.NameRow{{UID: uid, Name: "Byron"}}}, support)
	require.NoError(t, err)
	require.Equal(t, 1, named.Erased)
	r.requireGone()

	settled := events(r.sent[0], r.sent[2], r.sent[5], r.sent[6])
	entries, err := report.EventReceipts(t.Context(), r.Store, settled)
	require.NoError(t, err)
	for i, entry := range entries {
		require.Equal(t, decide.Recorded, entry.Match(r.KnownRules(), &settled[i]), i)
	}
	require.Equal(t, erase.Report{Users: 1, Earlier: 1}, r.erase(uid))
	r.settle(`registration {"uid":"eve","name":"lovelace"} -> granted`)
	require.Equal(t, []string{"eve"}, r.Rows(`select uid from grantworker.users`))
}

func TestAnErasureThatWasCutShortHoldsUpNothingAndIsFinishedByARepeat(t *testing.T) {
	for _, table := range []string{"dismissed_events", "passes", "run_outcomes", "users"} {
		t.Run(table, func(t *testing.T) {
			r := newRig(t)
			r.live()
			r.Exec(`update grantworker.actions set note = note || ', once Byron'`)
			granted := r.Rows(`select count(*) from grantworker.user_backpack`)
			r.Exec(`create function cut() returns trigger language plpgsql as $$ begin raise 'cut short'; end $$;
				create trigger cut before update or delete on grantworker.` + table + ` for each row execute function cut()`)
			_, err := erase.Users(t.Context(), r.Store, erase.Request{UIDs: []string{uid}, By: support})
			require.ErrorContains(t, err, "repeat it to go on")
			r.Exec(`drop function cut cascade`)
			_, err = r.Settle(t.Context(), events(r.sent...)) // This refuses the parked orders, if the erasure has not.
			require.NoError(t, err)
			require.Equal(t, granted, r.Rows(`select count(*) from grantworker.user_backpack`))
			r.requireReplayable()

			late := `refund {"order_id":"x@x2"}`
			if r.Rows(`select count(*) from grantworker.ledger where uid = '` + uid + `'`)[0] == "0" {
				r.settle(late + " -> revoked")
			} else {
				r.settle(late + " -> parked waiting")
				r.settle(`campaign {"campaign":"spring","uid":"@","item_id":1} -> parked waiting`)
				_, verdicts, err := r.Release(t.Context(), 10)
				require.NoError(t, err)
				require.Equal(t, []string{"waiting", "waiting"}, storetest.Outcomes(verdicts), "both stay parked")
			}
			r.Exec(`update grantworker.erasures set version = version - 7200e6`)
			require.Contains(t, r.Audit(), "erasure_stalled")
			r.Exec(`update grantworker.erasures set version = version + 7200e6`)

			r.erase(uid)
			_, _, err = r.Release(t.Context(), 10)
			require.NoError(t, err)
			require.Equal(t, []string{"1"}, r.Rows(`select count(*) from grantworker.receipts where outcome = 'revoked' and given = '10:50'`))
			r.others()
			r.requireGone()
		})
	}
}

func TestErasureRacesTheUsersOwnEventsAndSpends(t *testing.T) {
	r := newRig(t)
	r.settle(`registration {"uid":"@","name":"Lovelace"} -> granted`)
	r.settle(`purchase {"order_id":"@-0","uid":"@","item_id":10,"quantity":1000000} -> granted`)
	var sending sync.Mutex
	stop := r.KeepSettling(func(n int) (lines []string) {
		batch := []string{
			fmt.Sprintf(`purchase {"order_id":"@-%d","uid":"@","items":[{"item_id":10,"quantity":2},{"item_id":20}]}`, n),
			fmt.Sprintf(`refund {"order_id":"@-%d","refund_id":"@-r","item_id":10}`, max(n-3, 0)),
			fmt.Sprintf(`purchase {"order_id":"A%d","uid":"@","item_id":10}`, n),
			fmt.Sprintf(`purchase {"order_id":"A%d","uid":"bob","item_id":10}`, n-3),
			fmt.Sprintf(`like {"message_id":"m%d","author_uid":"bob","liker_uid":"@"}`, n),
		}
		r.answer(decide.Request{Key: fmt.Sprint(uid, n), Use: grants.Line{ItemID: 10, Quantity: 1}})
		sending.Lock()
		defer sending.Unlock()
		r.sent = append(r.sent, batch...)
		for _, e := range events(batch...) {
			lines = append(lines, `{"type":"`+e.Type+`",`+string(e.Payload[1:]))
		}
		return lines
	})
	r.erase(uid)
	r.AwaitRows(`select count(*) > 4 from grantworker.receipts where reason = 'erased'`, "true")
	stop()
	r.Exec(`update grantworker.parked_events set due_at = now() where reason = 'waiting'`)
	_, _, err := r.Release(t.Context(), 1000)
	require.NoError(t, err)
	require.Empty(t, r.Rows(`select detail from grantworker.parked_events where reason <> 'conflict'`))
	r.requireGone()
}

func TestAReplicaForgetsErasuresThatARestoreUndid(t *testing.T) {
	r := newRig(t)
	r.erase(uid)
	r.settle(`purchase {"order_id":"1","uid":"@","item_id":10} -> refused erased`)
	r.Exec(`delete from grantworker.erasures; update grantworker.rules set erasure_version = 0, erasure_count = 0`)
	r.erase("bob")
	r.settle(`
		purchase {"order_id":"2","uid":"@","item_id":10} -> granted
		purchase {"order_id":"3","uid":"bob","item_id":10} -> refused erased`)
	r.Exec(`delete from grantworker.erasures`)
	_, err := r.Replica().Settle(t.Context(), events(r.sent...))
	require.ErrorContains(t, err, "erased users could come back")
}

func TestARetryWithoutAReasonLosesTheUID(t *testing.T) {
	r := newRig(t)
	r.settle(`purchase {"order_id":"@-1","uid":"@ ","item_id":10} -> parked malformed`)
	_, err := admin.RetryParked(t.Context(), r.Store, report.ParkedFilter{}, action.Operator{Name: "support"})
	require.NoError(t, err)
	r.erase(uid)
	r.requireGone()
}
