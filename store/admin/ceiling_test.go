package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

func TestACeilingCountsWhatWouldMove(t *testing.T) {
	t.Parallel()
	r, ctx, by := storetest.New(t, ""), t.Context(), action.Operator{Name: "ada", Note: "why"}
	storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"A","uid":"u","item_id":100}`)
	const state = `select (select count(*) from grantworker.ledger) || ' ' || (select count(*) from grantworker.actions)`
	// Each moves the 502 units of one starter pack.
	for _, act := range []func(ceiling *int64, preview bool) error{
		func(ceiling *int64, preview bool) error {
			_, err := admin.Revoke(ctx, r.Store, admin.Revocation{OrderID: "A", By: by, Preview: preview, Ceiling: ceiling})
			return err
		},
		func(ceiling *int64, preview bool) error {
			_, err := admin.Reinstate(ctx, r.Store, admin.Reinstatement{OrderIDs: []string{"A"}, By: by, Preview: preview, Ceiling: ceiling})
			return err
		},
		func(ceiling *int64, preview bool) error {
			_, err := admin.Adjust(ctx, r.Store, admin.Adjustment{ID: "T1", UID: "u", ItemID: 100, Quantity: 9, Takes: true, By: by, Preview: preview, Ceiling: ceiling})
			return err
		},
		func(ceiling *int64, preview bool) error {
			_, err := admin.Adjust(ctx, r.Store, admin.Adjustment{ID: "T2", UID: "u", ItemID: 100, Quantity: 1, By: by, Preview: preview, Ceiling: ceiling})
			return err
		},
	} {
		before := r.Rows(state)
		for _, preview := range []bool{true, false} {
			err := act(new(int64(501)), preview)
			require.ErrorAs(t, err, new(store.RequestError))
			require.ErrorContains(t, err, "502 units")
		}
		require.Equal(t, before, r.Rows(state))
		require.NoError(t, act(new(int64(502)), false))
		require.NotEqual(t, before, r.Rows(state))
	}
	_, err := admin.Revoke(ctx, r.Store, admin.Revocation{Campaign: "spring", By: by, Ceiling: new(int64(1))})
	require.ErrorContains(t, err, "one order at a time")
}
