package operate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// keepSettling has two other replicas settle batches until stop is called. It
// returns once they are under way.
func keepSettling(t *testing.T, f *fleettest.Fleet, batch func(round int) []grants.Event) (stop func()) {
	var (
		replicas sync.WaitGroup
		rounds   atomic.Int64
		stopped  atomic.Bool
	)
	for range 2 {
		s := storetest.Connect(t, f.Settings["GRANT_DATABASE_URL"], store.Options{Timeout: time.Minute})
		replicas.Go(func() {
			for !stopped.Load() {
				_, err := s.Settle(context.Background(), batch(int(rounds.Add(1))))
				assert.NoError(t, err)
			}
		})
	}
	stop = func() { stopped.Store(true); replicas.Wait() }
	t.Cleanup(stop)
	require.Eventually(t, func() bool { return rounds.Load() > 4 }, fleettest.Patience, time.Millisecond)
	return stop
}

func TestRevokingARunningCampaignLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	settle(t, f.Store, many(1100, `{"type":"campaign","campaign":"c","uid":"z%d","item_id":11}`))
	settle(t, f.Store, many(600, `{"type":"campaign","campaign":"c","uid":"y%d","item_id":11,"deliver_at":"2999-01-01T00:00:00Z"}`))
	// These users sort first, where the revocation has already been.
	stop := keepSettling(t, f, func(round int) []grants.Event {
		return many(5, fmt.Sprintf(`{"type":"campaign","campaign":"c","uid":"a%d-%%d","item_id":11}`, round))
	})

	ctx, interrupt := context.WithCancel(t.Context())
	first, err := admin.Revoke(ctx, f.Store, admin.Revocation{Campaign: "c", By: ada, Progress: func(admin.RevokeReport) { interrupt() }})
	require.ErrorIs(t, err, context.Canceled)
	second, err := admin.Revoke(t.Context(), f.Store, admin.Revocation{Campaign: "c", By: ada})
	require.NoError(t, err)
	stop()

	require.Equal(t, first.Revoked, second.Earlier)
	require.EqualValues(t, 600, second.Cancelled)
	require.Equal(t, []string{fmt.Sprintf("%d rows, 0 left", first.Revoked+second.Revoked)},
		f.Rows(`select count(*) || ' rows, ' || sum(remaining) || ' left' from grantworker.user_backpack`))
	require.Empty(t, f.Rows(`select reason from grantworker.parked_events`))
	require.Empty(t, f.Rows(miscounts))
}

func TestDiscardedEventsStaySoWhileCopiesArrive(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	events := many(40, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`)
	settle(t, f.Store, events)
	page, err := report.ListParked(t.Context(), f.Store, report.ParkedFilter{}, 0, 100)
	require.NoError(t, err)
	require.Len(t, page.Events, 40)

	stop := keepSettling(t, f, func(int) []grants.Event { return events })
	for _, p := range page.Events {
		n, err := admin.DiscardParked(t.Context(), f.Store, report.ParkedFilter{IDs: []int64{p.ID}}, ada)
		require.NoError(t, err)
		require.Equal(t, 1, n)
	}
	stop()
	require.Empty(t, f.Rows(`select business_id from grantworker.parked_events`))
}

func TestRetryAndDiscardReachEveryChunk(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	settle(t, f.Store, many(8, `{"type":"purchase","order_id":"big%d","uid":1,"item_id":77,"pad":"`+strings.Repeat("x", 900_000)+`"}`))
	settle(t, f.Store, many(600, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`))
	settle(t, f.Store, many(600, `{"type":"purchase","order_id":"bad%d"}`))
	storetest.Apply(t, f.Store, "items: [{id: 77, name: Key, kind: consumable}]")

	discarded, err := admin.DiscardParked(t.Context(), f.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Malformed}}, ada)
	require.NoError(t, err)
	require.Equal(t, 600, discarded)
	tally, err := admin.RetryParked(t.Context(), f.Store, report.ParkedFilter{}, ada)
	require.NoError(t, err)
	require.Len(t, tally, 1)
	require.Equal(t, grants.Granted, tally[0].Outcome)
	require.EqualValues(t, 608, tally[0].Events)
	require.Equal(t, []string{"apply 2", "discard 600", "retry 608"},
		f.Rows(`select action || ' ' || count(*) from grantworker.actions group by action order by 1`))
}

func TestParkedCountsFollowEveryChange(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	agree := func(reasons int) {
		t.Helper()
		kept, err := report.CountParked(t.Context(), f.Store, report.ParkedFilter{})
		require.NoError(t, err)
		counted, err := report.CountParked(t.Context(), f.Store, report.ParkedFilter{Reasons: grants.ParkReasons()})
		require.NoError(t, err)
		require.Len(t, kept, reasons)
		for i := range kept {
			kept[i].Oldest = counted[i].Oldest // ids and times of concurrent batches may cross
		}
		require.Equal(t, counted, kept)
	}
	keepSettling(t, f, func(round int) []grants.Event {
		return slices.Concat(many(3, fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%d","uid":1,"item_id":77}`, round/2)),
			many(2, fmt.Sprintf(`{"type":"purchase","order_id":"bad%d-%%d"}`, round)))
	})()
	settle(t, f.Store, many(2, `{"type":"purchase","order_id":%d,"uid":1,"item_id":10,"deliver_at":"209%[1]d-01-01T00:00:00Z"}`))
	agree(3)

	storetest.Apply(t, f.Store, "items: [{id: 77, name: Key, kind: consumable}]")
	_, err := admin.Pause(t.Context(), f.Store, action.PauseTarget{ItemID: 77}, ada)
	require.NoError(t, err)
	_, _, err = f.Store.Release(t.Context(), 2) // which are paused now
	require.NoError(t, err)
	agree(4)
	_, err = admin.DiscardParked(t.Context(), f.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Malformed}}, ada)
	require.NoError(t, err)
	agree(3)
}

func TestCorrectingBackLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	original := many(1, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`)
	settle(t, f.Store, original)
	for i, payload := range [][]byte{[]byte(`{"order_id":1,"uid":1,"item_id":78}`), original[0].Payload} {
		tally, err := admin.CorrectParked(t.Context(), f.Store, int64(i+1), payload, ada)
		require.NoError(t, err)
		require.Equal(t, grants.UnknownItem, tally[0].Reason)
	}
	require.Equal(t, []string{"the catalog has no item 77"}, f.Rows(`select detail from grantworker.parked_events`))
}

func TestOnlyOneOfTwoCorrectionsIsSettled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	settle(t, f.Store, many(1, `{"type":"purchase","uid":%d,"item_id":1}`))
	// With the row held, all four have read the event before any can replace it.
	holder, err := f.DB.Begin(t.Context())
	require.NoError(t, err)
	defer holder.Rollback(t.Context())
	_, err = holder.Exec(t.Context(), `select from grantworker.parked_events for update`)
	require.NoError(t, err)
	var operators sync.WaitGroup
	for _, e := range many(4, `{"type":"purchase","order_id":%d,"uid":1,"item_id":1}`) {
		operators.Go(func() {
			if _, err := admin.CorrectParked(t.Context(), f.Store, 1, e.Payload, ada); err != nil {
				assert.ErrorAs(t, err, new(store.NotFoundError))
			}
		})
	}
	f.AwaitRows(`select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`, "4")
	require.NoError(t, holder.Rollback(t.Context()))
	operators.Wait()
	require.Len(t, f.Rows(`select idempotent from grantworker.user_backpack`), 1)
}

func BenchmarkRevokeCampaign(b *testing.B) {
	const users = 20_000
	for b.Loop() {
		b.StopTimer()
		s, _ := storetest.Open(b, "")
		for batch := range slices.Chunk(many(users, `{"type":"campaign","campaign":"c","uid":%d,"item_id":10}`), 2000) {
			settle(b, s, batch)
		}
		b.StartTimer()
		report, err := admin.Revoke(b.Context(), s, admin.Revocation{Campaign: "c", By: ada})
		require.NoError(b, err)
		require.EqualValues(b, users, report.Revoked)
	}
	b.ReportMetric(users*float64(b.N)/b.Elapsed().Seconds(), "grants/s")
}
