package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

// Postgres refuses to update or delete in a published table that has no replica identity.
func TestEveryTableCanBePublished(t *testing.T) {
	t.Parallel()
	url := servertest.Database(t)
	_, err := storetest.Connect(t, url, store.Options{}).DB.Pool.Exec(t.Context(), `create publication everything for all tables`)
	require.NoError(t, err)
	r := storetest.On(t, url, "items: [{id: 1, name: Gem, kind: consumable}]")
	require.Empty(t, r.Rows(`select relname from pg_class c
		where relnamespace = 'grantworker'::regnamespace and relkind = 'r' and relreplident <> 'f'
			and not exists (select from pg_index where indrelid = c.oid and (indisprimary or indisreplident))`))

	require.Equal(t, []string{"granted"}, storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"A1","uid":1,"item_id":1}`))
	storetest.Apply(t, r.Store, "items: [{id: 1, name: Gem, kind: consumable, stock: 5}]")
	target, by := action.PauseTarget{ItemID: 1}, action.Operator{Name: "test"}
	_, err = admin.Pause(t.Context(), r.Store, by, target)
	require.NoError(t, err)
	_, err = admin.Resume(t.Context(), r.Store, by, target)
	require.NoError(t, err)
	require.NoError(t, admin.ForgetRuns(t.Context(), r.Store, 0))
}
