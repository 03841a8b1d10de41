package admin_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func TestReinstatingInBulkGoesOnAndKeepsALateRefund(t *testing.T) {
	t.Parallel()
	const pack = `{id: 50, name: Pack, kind: bundle, contains: [{item_id: 1}]}, {id: 2, name: Other, kind: consumable, stock: 0}]`
	r := storetest.New(t, `items: [{id: 1, name: Key, kind: consumable, stock: 0}, `+pack)
	storetest.Settle(t, r.Store, storetest.Many(600, `{"type":"purchase","order_id":"a%d","uid":%[1]d,"item_id":1}`)...)
	storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"old","uid":1,"item_id":50}`, `{"type":"purchase","order_id":"other","uid":1,"item_id":2}`,
		`{"type":"purchase","order_id":"refunded","uid":1,"item_id":1}`, `{"type":"purchase","order_id":"too-many","uid":1,"item_id":1,"quantity":9}`)
	r.Exec(`update grantworker.ledger set item_id = 0, detail = null where business_id in ('old', 'other')`) // as the first release wrote them
	storetest.Apply(t, r.Store, `items: [{id: 1, name: Key, kind: consumable, stock: 605}, `+pack)

	asked := admin.Reinstatement{Refusals: report.Refusals{CatalogVersion: 1, ItemID: 1}, By: ada, Preview: true}
	preview, err := admin.Reinstate(t.Context(), r.Store, asked)
	require.NoError(t, err)
	require.Equal(t, []int64{602, 1}, []int64{preview.Granted, preview.Blocked})

	ctx, interrupt := context.WithCancel(t.Context())
	asked.Preview, asked.Progress = false, func(int64) { interrupt() }
	first, err := admin.Reinstate(ctx, r.Store, asked)
	require.ErrorIs(t, err, context.Canceled)
	require.EqualValues(t, 500, first.Granted)

	// The refund commits after the second run has chosen the order and decided to grant it.
	release := r.HoldLines(`new.act = 'reinstatement'`)
	var second admin.ReinstateReport
	var running sync.WaitGroup
	running.Go(func() {
		second, err = admin.Reinstate(t.Context(), r.Replica(), asked)
		assert.NoError(t, err)
	})
	r.AwaitBlocked(1)
	storetest.Settle(t, r.Store, `{"type":"refund","order_id":"refunded"}`)
	release()
	running.Wait()
	require.Equal(t, []int64{101, 1, 1}, []int64{second.Granted, second.Refunded, second.Blocked})
	require.Equal(t, grants.Lines{{ItemID: 1, Quantity: 101}}, second.Items)
	require.Equal(t, []string{"other", "refunded", "too-many"}, r.Rows(`select business_id from grantworker.receipts where outcome = 'refused' order by 1`))
	require.Equal(t, []string{"601"}, r.Rows(`select count(*) from grantworker.actions where action = 'reinstate'`))
	require.Empty(t, r.Audit())
}

func TestOperatorsWhoGiveUnderOneIDGiveOnce(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	release := r.HoldWrites()
	var operators sync.WaitGroup
	for range 3 {
		s := r.Replica()
		operators.Go(func() {
			_, err := admin.Adjust(t.Context(), s, admin.Adjustment{ID: "T", UID: "1", ItemID: 10, Quantity: 5, By: ada})
			assert.NoError(t, err)
		})
	}
	r.AwaitBlocked(3)
	release()
	operators.Wait()
	require.Equal(t, []string{"5 by 1"}, r.Rows(`select sum(remaining) || ' by ' || (select count(*) from grantworker.actions where action = 'give') from grantworker.user_backpack`))
}
