package admin_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

var ada = action.Operator{Name: "ada", Note: "testing"}

func TestRevokingARunningCampaignLeavesNothing(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	storetest.Settle(t, r.Store, storetest.Many(1100, `{"type":"campaign","campaign":"c","uid":"z%d","item_id":11}`)...)
	storetest.Settle(t, r.Store, storetest.Many(600, `{"type":"campaign","campaign":"c","uid":"y%d","item_id":11,"deliver_at":"2999-01-01T00:00:00Z"}`)...)
	// These users sort first, where the revocation has already been.
	stop := r.KeepSettling(func(round int) []string {
		return storetest.Many(5, fmt.Sprintf(`{"type":"campaign","campaign":"c","uid":"a%d-%%d","item_id":11}`, round))
	})

	ctx, interrupt := context.WithCancel(t.Context())
	first, err := admin.Revoke(ctx, r.Store, admin.Revocation{Campaign: "c", By: ada, Progress: func(admin.RevokeReport) { interrupt() }})
	require.ErrorIs(t, err, context.Canceled)
	second, err := admin.Revoke(t.Context(), r.Store, admin.Revocation{Campaign: "c", By: ada})
	require.NoError(t, err)
	stop()

	require.Equal(t, first.Revoked, second.Earlier)
	require.EqualValues(t, 600, second.Cancelled)
	require.Equal(t, []string{fmt.Sprintf("%d rows, 0 left", first.Revoked+second.Revoked)},
		r.Rows(`select count(*) || ' rows, ' || sum(remaining) || ' left' from grantworker.user_backpack`))
	require.Empty(t, r.Rows(`select reason from grantworker.parked_events`))
	require.Empty(t, r.Audit())
}

func TestDiscardedEventsStaySoWhileCopiesArrive(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	events := storetest.Many(40, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`)
	storetest.Settle(t, r.Store, events...)
	page, err := report.ListParked(t.Context(), r.Store, report.ParkedFilter{}, 0, 100)
	require.NoError(t, err)
	require.Len(t, page.Events, 40)

	stop := r.KeepSettling(func(int) []string { return events })
	for _, p := range page.Events {
		n, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{IDs: []int64{p.ID}}, ada)
		require.NoError(t, err)
		require.Equal(t, 1, n)
	}
	stop()
	require.Empty(t, r.Rows(`select business_id from grantworker.parked_events`))
}

func TestRetryAndDiscardReachEveryChunk(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	storetest.Settle(t, r.Store, storetest.Many(8, `{"type":"purchase","order_id":"big%d","uid":1,"item_id":77,"pad":"`+strings.Repeat("x", 900_000)+`"}`)...)
	storetest.Settle(t, r.Store, storetest.Many(600, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`)...)
	storetest.Settle(t, r.Store, storetest.Many(600, `{"type":"purchase","order_id":"bad%d"}`)...)
	storetest.Apply(t, r.Store, "items: [{id: 77, name: Key, kind: consumable}]")

	discarded, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Malformed}}, ada)
	require.NoError(t, err)
	require.Equal(t, 600, discarded)
	tally, err := admin.RetryParked(t.Context(), r.Store, report.ParkedFilter{}, ada)
	require.NoError(t, err)
	require.Len(t, tally, 1)
	require.Equal(t, grants.Granted, tally[0].Outcome)
	require.EqualValues(t, 608, tally[0].Events)
	require.Equal(t, []string{"apply 2", "discard 600", "retry 608"},
		r.Rows(`select action || ' ' || count(*) from grantworker.actions group by action order by 1`))
}

func TestParkedCountsFollowEveryChange(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	agree := func(reasons int) {
		t.Helper()
		kept, err := report.CountParked(t.Context(), r.Store, report.ParkedFilter{})
		require.NoError(t, err)
		counted, err := report.CountParked(t.Context(), r.Store, report.ParkedFilter{Reasons: grants.ParkReasons()})
		require.NoError(t, err)
		require.Len(t, kept, reasons)
		for i := range kept {
			kept[i].Oldest = counted[i].Oldest // ids and times of concurrent batches may cross
		}
		require.Equal(t, counted, kept)
	}
	r.KeepSettling(func(round int) []string {
		return slices.Concat(storetest.Many(3, fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%d","uid":1,"item_id":77}`, round/2)),
			storetest.Many(2, fmt.Sprintf(`{"type":"purchase","order_id":"bad%d-%%d"}`, round)))
	})()
	storetest.Settle(t, r.Store, storetest.Many(2, `{"type":"purchase","order_id":%d,"uid":1,"item_id":10,"deliver_at":"209%[1]d-01-01T00:00:00Z"}`)...)
	agree(3)

	storetest.Apply(t, r.Store, "items: [{id: 77, name: Key, kind: consumable}]")
	_, err := admin.Pause(t.Context(), r.Store, ada, action.PauseTarget{ItemID: 77})
	require.NoError(t, err)
	_, _, err = r.Store.Release(t.Context(), 2) // which are paused now
	require.NoError(t, err)
	agree(4)
	_, err = admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{Reasons: []grants.Reason{grants.Malformed}}, ada)
	require.NoError(t, err)
	agree(3)
}

func TestCorrectingBackLosesNothing(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	original := storetest.Many(1, `{"type":"purchase","order_id":%d,"uid":1,"item_id":77}`)
	storetest.Settle(t, r.Store, original...)
	for i, payload := range [][]byte{[]byte(`{"order_id":1,"uid":1,"item_id":78}`), []byte(original[0])} {
		tally, err := admin.CorrectParked(t.Context(), r.Store, int64(i+1), payload, ada)
		require.NoError(t, err)
		require.Equal(t, grants.UnknownItem, tally[0].Reason)
	}
	require.Equal(t, []string{"the catalog has no item 77"}, r.Rows(`select detail from grantworker.parked_events`))
}

func TestOnlyOneOfTwoCorrectionsIsSettled(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	storetest.Settle(t, r.Store, storetest.Many(1, `{"type":"purchase","uid":%d,"item_id":1}`)...)
	// With the row held, all four have read the event before any can replace it.
	release := r.Hold(`select from grantworker.parked_events for update`)
	var operators sync.WaitGroup
	for _, line := range storetest.Many(4, `{"type":"purchase","order_id":%d,"uid":1,"item_id":1}`) {
		operators.Go(func() {
			if _, err := admin.CorrectParked(t.Context(), r.Store, 1, []byte(line), ada); err != nil {
				assert.ErrorAs(t, err, new(store.NotFoundError))
			}
		})
	}
	r.AwaitBlocked(4)
	release()
	operators.Wait()
	require.Len(t, r.Rows(`select idempotent from grantworker.user_backpack`), 1)
}

func BenchmarkRevokeCampaign(b *testing.B) {
	const users = 20_000
	for b.Loop() {
		b.StopTimer()
		s, _ := storetest.Open(b, "")
		for batch := range slices.Chunk(storetest.Many(users, `{"type":"campaign","campaign":"c","uid":%d,"item_id":10}`), 2000) {
			storetest.Settle(b, s, batch...)
		}
		b.StartTimer()
		report, err := admin.Revoke(b.Context(), s, admin.Revocation{Campaign: "c", By: ada})
		require.NoError(b, err)
		require.EqualValues(b, users, report.Revoked)
	}
	b.ReportMetric(users*float64(b.N)/b.Elapsed().Seconds(), "grants/s")
}
