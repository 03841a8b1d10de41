package store_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

const splitCatalog = `
items:
  - {id: 1, name: Card, kind: consumable}
  - {id: 5, name: Limited, kind: consumable, stock: 100000}
  - {id: 6, name: Two each, kind: consumable, max_per_user: 2}
`

// orders makes n orders, numbered from 0, each for a user of the same number.
func orders(n int, item func(i int) int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = buy(fmt.Sprint(i), i, item(i), 1)
	}
	return lines
}

func cards(int) int { return 1 }

func tally(outcomes []string) map[string]int {
	counts := map[string]int{}
	for _, outcome := range outcomes {
		counts[outcome]++
	}
	return counts
}

// onDefaults opens a replica with the time-out that workers have.
func onDefaults(t *testing.T, r *storetest.Rig) *store.Store {
	return storetest.Connect(t, r.URL, store.Options{})
}

// releaseAll lets the failed events' pauses pass, until none is left.
func releaseAll(t *testing.T, r *storetest.Rig, s *store.Store) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		r.Exec(`update grantworker.parked_events set due_at = now() where reason = 'failed'`)
		_, _, err := s.Release(t.Context(), 4000)
		require.NoError(c, err)
		require.Empty(c, r.Rows(`select id from grantworker.parked_events`))
	}, time.Minute, time.Millisecond)
}

func trigger(r *storetest.Rig, each, body string) {
	r.Exec(`create function interfere() returns trigger language plpgsql as $$ begin ` + body + `; return null; end $$;
		create trigger interfere after insert on grantworker.ledger referencing new table as added for each ` + each + ` execute function interfere()`)
}

func TestEventsThatATriggerRefusesAreParkedAndTriedAgain(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	trigger(r, "row", `if new.line = 0 and new.business_id::bigint % 10 = 3 then raise 'not on a %', 3; end if`)
	for i, outcome := range storetest.Settle(t, r.Store, orders(100, cards)...) {
		require.Equal(t, map[bool]string{true: "parked failed", false: "granted"}[i%10 == 3], outcome, "order %d", i)
	}
	const parked = `select distinct concat_ws(' ', failures, round(extract(epoch from due_at - parked_at) / 1000), detail) from grantworker.parked_events`
	require.Equal(t, []string{"1 0 Postgres would not store the event: not on a 3"}, r.Rows(parked))

	r.Exec(`update grantworker.parked_events set due_at = now(), failures = 5`)
	_, verdicts, err := r.Release(t.Context(), 100)
	require.NoError(t, err)
	require.Equal(t, map[string]int{"failed": 10}, tally(storetest.Outcomes(verdicts)), "no outcome, since there is nothing new to report")
	require.Equal(t, []string{"6 true"}, r.Rows(`select distinct failures || ' ' || (due_at > parked_at + interval '32 s') from grantworker.parked_events`))

	r.Exec(`drop trigger interfere on grantworker.ledger`)
	releaseAll(t, r, r.Store)
	require.Equal(t, []string{"100"}, r.Rows(`select count(*) from grantworker.user_backpack`))
}

func TestAnOutageParksNothing(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(*storetest.Rig){
		"a trigger that refuses all":    func(r *storetest.Rig) { trigger(r, "row", `raise 'no'`) },
		"a constraint that refuses all": func(r *storetest.Rig) { r.Exec(`alter table grantworker.ledger add check (quantity = 0)`) },
		"a lock on the whole table":     func(r *storetest.Rig) { r.Hold(`lock grantworker.ledger in share mode`) },
	} {
		r := storetest.New(t, splitCatalog)
		begin(r)
		_, err := onDefaults(t, r).Settle(t.Context(), storetest.Events(orders(100, cards)...))
		require.Error(t, err, name)
		require.Empty(t, r.Rows(`select id from grantworker.parked_events`), name)
	}
}

// A sequence counts the inserts, so that the outage can end between any two steps of the search.
func TestAnOutageParksNothingWheneverItEnds(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	r.Exec(`create sequence inserts; create table outage (last bigint); insert into outage values (0)`)
	trigger(r, "statement", `if nextval('inserts') <= (select last from outage) then raise 'no'; end if`)
	for last := 1; last <= 10; last++ {
		r.Exec(fmt.Sprintf(`update outage set last = %d; alter sequence inserts restart`, last))
		verdicts, err := r.Settle(t.Context(), storetest.Events(orders(4*last, cards)[4*last-4:]...))
		require.Empty(t, r.Rows(`select id from grantworker.parked_events`), "after %d failures", last)
		if last < 8 { // The search takes seven inserts, and the trial line is the eighth.
			require.NoError(t, err)
			require.Equal(t, map[string]int{"granted": 4}, tally(storetest.Outcomes(verdicts)))
		}
	}
}

func TestAnOutageThatLooksLikeARaceParksNothing(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	r.Exec(`create sequence over; select setval('over', 1)`)
	// It lasts until the second order comes alone.
	trigger(r, "statement", `if (select min(business_id) from added) = '1' then perform setval('over', 2);
		elsif (select last_value from over) = 1 then raise serialization_failure; end if`)
	require.Equal(t, []string{"granted", "granted"}, storetest.Settle(t, r.Store, orders(2, cards)...))
}

func TestAnOutageThatBeginsHalfwayThroughABatchParksNothing(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	// A time-out has the batch halved, and the trial line and the first half get through.
	r.Exec(`create sequence inserts`)
	trigger(r, "statement", `case nextval('inserts') when 1 then raise query_canceled; when 2, 3 then null; else raise 'no'; end case`)
	_, err := r.Settle(t.Context(), storetest.Events(orders(8, cards)...))
	require.Error(t, err)
	require.NotEmpty(t, r.Rows(`select uid from grantworker.user_backpack`))
	require.Empty(t, r.Rows(`select id from grantworker.parked_events`))
}

func TestACulpritIsFoundThoughTheTrialLineIsRefusedToo(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	trigger(r, "row", `if new.uid::bigint not between 1 and 19 then raise insufficient_privilege; end if`)
	require.Equal(t, map[string]int{"granted": 19, "parked failed": 1}, tally(storetest.Settle(t, r.Store, orders(20, cards)...)))
	r.Exec(`update grantworker.parked_events set due_at = now()`)
	_, _, err := r.Release(t.Context(), 10)
	require.NoError(t, err)
}

// The trigger stands for a time-out that strikes above so many rows.
func TestSmallSuccessesDoNotUndoWhatASlowDatabaseTaught(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	r.Exec(`create sequence timeouts`)
	trigger(r, "statement", `if (select count(*) from added) > 100 then perform nextval('timeouts'); raise query_canceled; end if`)
	require.Equal(t, map[string]int{"granted": 400}, tally(storetest.Settle(t, r.Store, orders(400, cards)...)))
	for i := range 20 {
		storetest.Settle(t, r.Store, buy(fmt.Sprint("small", i), 1, 1, 1))
	}
	// Its first slice is still within twice what has been seen to work.
	r.Exec(`drop trigger interfere on grantworker.ledger; drop function interfere; create table sizes (n bigint, id serial)`)
	trigger(r, "statement", `insert into sizes select count(*) from added`)
	storetest.Settle(t, r.Store, orders(1400, cards)[400:]...)
	require.Equal(t, []string{"true"}, r.Rows(`select n <= 200 from sizes order by id limit 1`))
}

func TestOneOrderThatIsTooSlowGetsMoreTime(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	trigger(r, "row", `if new.business_id = '1' then perform pg_sleep(1.2); end if`)
	s := storetest.Connect(t, r.URL, store.Options{Timeout: time.Second})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := s.Settle(t.Context(), storetest.Events(orders(3, cards)...))
		require.NoError(c, err)
	}, time.Minute, time.Millisecond)
	require.Equal(t, []string{"failed"}, r.Rows(`select reason from grantworker.parked_events where business_id = '1'`))
	releaseAll(t, r, s)
	require.Equal(t, []string{"3"}, r.Rows(`select count(*) from grantworker.user_backpack`))
}

func TestTransactionsAreBoundedByTheirLines(t *testing.T) {
	t.Parallel()
	catalog, contents := "items:\n", []string{}
	for id := 1; id <= 100; id++ {
		catalog += fmt.Sprintf("- {id: %d, name: Part %[1]d, kind: consumable}\n", id)
		contents = append(contents, fmt.Sprintf("{item_id: %d}", id))
	}
	r := storetest.New(t, catalog+"- {id: 101, name: Crate, kind: bundle, contains: ["+strings.Join(contents, ", ")+"]}")
	r.Exec(`create table sizes (n bigint)`)
	trigger(r, "statement", `insert into sizes select count(*) from added`)
	_, err := r.Rules(t.Context())
	require.NoError(t, err)
	crates, refunds := orders(260, func(int) int { return 101 }), make([]string, 130)
	for i := range refunds {
		refunds[i] = refundOf(fmt.Sprint(i))
	}
	require.Equal(t, map[string]int{"granted": 130}, tally(storetest.Settle(t, r.Store, crates[:130]...)))
	require.Equal(t, map[string]int{"revoked": 130}, tally(storetest.Settle(t, r.Store, refunds...)))

	pause, by := action.PauseTarget{ItemID: 101}, action.Operator{Name: "test"}
	_, err = admin.Pause(t.Context(), r.Store, by, pause)
	require.NoError(t, err)
	storetest.Settle(t, r.Store, crates[130:]...)
	_, err = admin.Resume(t.Context(), r.Store, by, pause)
	require.NoError(t, err)
	releaseAll(t, r, r.Store)
	require.Equal(t, []string{"39000 true"}, r.Rows(`select sum(n) || ' ' || (max(n) <= 12000) from sizes`))
}

func TestADiscardedFailureStaysDiscarded(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	r.Exec(`alter table grantworker.ledger add constraint no_13 check (uid <> '13')`)
	today, before := buy("today", 13, 1, 1), buy("before", 13, 1, 1)
	require.Equal(t, []string{"parked failed", "parked failed"}, storetest.Settle(t, r.Store, today, before))
	// Schema 7 knew such an event by its bytes, as it does a malformed one.
	r.Exec(fmt.Sprintf(`update grantworker.parked_events set reason = 'malformed', digest = '\x%x' where business_id = 'before'`,
		storetest.Events(before)[0].PayloadDigest()))
	_, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{}, action.Operator{Name: "test"})
	require.NoError(t, err)

	r.Exec(`alter table grantworker.ledger drop constraint no_13`)
	require.Equal(t, []string{"duplicate", "duplicate", "granted"}, storetest.Settle(t, r.Store, today, before, buy("other", 13, 1, 1)))
}

func TestADiscardCostsOtherEventsNoLookUp(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 1, 1), buy("A", 2, 1, 1))
	_, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Conflict}}, action.Operator{Name: "test"})
	require.NoError(t, err)
	r.Exec(`create table probes (n bigint)`)
	trigger(r, "statement", `insert into probes select sum(pg_stat_get_xact_numscans(indexrelid)) from pg_index where indrelid = 'grantworker.dismissed_events'::regclass`)
	storetest.Settle(t, r.Replica(), orders(200, cards)...)
	require.Equal(t, []string{"true"}, r.Rows(`select n < 20 from probes`))
}

func TestDiscardedEventsStaySoHoweverManyThereAre(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	events := storetest.Many(150, `{"type":"purchase","order_id":"o%d","uid":1,"item_id":77}`)
	storetest.Settle(t, r.Store, events...)
	_, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{}, action.Operator{Name: "test"})
	require.NoError(t, err)
	storetest.Apply(t, r.Store, "items: [{id: 77, name: Key, kind: consumable}]")
	for _, copies := range [][]string{events[:1], events[20:30], events} {
		require.Equal(t, slices.Repeat([]string{"duplicate"}, len(copies)), storetest.Settle(t, r.Store, copies...))
	}
}

func TestACallerWhoRunsOutOfTimeLeavesThePoolAlone(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, splitCatalog)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	var opened []int64
	for range 5 {
		_, err := r.Rules(t.Context())
		require.NoError(t, err)
		opened = append(opened, r.Store.DB.Pool.Stat().NewConnsCount())
		_, err = r.Rules(expired)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	require.Len(t, slices.Compact(opened), 1)
}
