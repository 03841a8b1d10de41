package catalog_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

// Each case stops an apply just after its count has taken its snapshot, and
// changes the backpack then, which would hang if the count held grants up.
func TestAnApplyCountsWhatChangesWhileItCounts(t *testing.T) {
	const before = `items:
- {id: 1, name: Gem, kind: consumable}
- {id: 2, name: Key, kind: consumable, max_per_user: 5}
- {id: 3, name: Pack, kind: bundle, contains: [{item_id: 2}]}`
	type step func(*testing.T, *store.Store)
	settle := func(lines ...string) step {
		return func(t *testing.T, s *store.Store) { storetest.Settle(t, s, lines...) }
	}
	buy := func(item string) step {
		return settle(`{"type":"purchase","order_id":"B","uid":"ada","item_id":` + item + `}`)
	}
	for name, c := range map[string]struct {
		old, next string
		meanwhile step
		// One of these is expected.
		refusal, change string
	}{
		"a stock that a grant exceeds": {"Gem,", "Gem, stock: 1,", buy("1"), "since 2 have been granted", ""},
		"a cap that a grant exceeds":   {"Gem,", "Gem, max_per_user: 1,", buy("1"), "a user has been granted 2", ""},
		"a lowered cap":                {"max_per_user: 5", "max_per_user: 1", buy("2"), "a user has been granted 2", ""},
		"limits that hold": {"Gem,", "Gem, stock: 3, max_per_user: 3,", settle(`{"type":"refund","order_id":"A"}`,
			`{"type":"purchase","order_id":"B","uid":"bob","item_id":1,"quantity":3}`,
			`{"type":"purchase","order_id":"C","uid":"eve","item_id":1}`, `{"type":"refund","order_id":"C"}`), "", "stock"},
		"a bundle that sells": {"- {id: 3", "#", buy("3"), "", "retire"},
		"a badge that is spent": {"Gem, kind: consumable", "Gem, kind: badge", func(t *testing.T, s *store.Store) {
			storetest.Spend(t, s, "ada", 1, 1)
		}, "users have spent 1", ""},
		"a badge that ends": {"Gem, kind: consumable", "Gem, kind: badge",
			settle(`{"type":"purchase","order_id":"B","uid":"bob","item_id":1,"valid_until":"2999-01-01T00:00:00Z"}`), "granted with an end", ""},
		"a bundle's stock":  {"Pack,", "Pack, stock: 0,", buy("3"), "since 1 have been granted", ""},
		"a bundle's limits": {"Pack,", "Pack, stock: 1, max_per_user: 1, per: month,", buy("3"), "", "1 per month"},
		"a cap that begins to reset": {"max_per_user: 5", "max_per_user: 1, per: day", settle(
			`{"type":"purchase","order_id":"B","uid":"ada","item_id":2}`,
			`{"type":"purchase","order_id":"C","uid":"ada","item_id":2,"quantity":2,"deliver_at":"2020-01-01T00:00:00Z"}`), "", "1 per day"},
		"an import": {"Gem,", "Gem, stock: 1,", func(t *testing.T, s *store.Store) {
			row := importing.Row{Source: grants.SourcePurchase, BusinessID: "old", UID: "bob", ItemID: 1, Quantity: 4}
			report, err := admin.Import(t.Context(), s, &importing.File{Rows: []importing.Row{row}}, action.Operator{Name: "ada"})
			require.NoError(t, err)
			require.Equal(t, 1, report.NewRows)
		}, "since 5 have been granted", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, before)
			storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"A","uid":"ada","items":[{"item_id":1},{"item_id":2}]}`)
			next, err := catalogfile.Parse([]byte(strings.Replace(before, c.old, c.next, 1)))
			require.NoError(t, err)

			// The count has to delete these leftovers, and so waits for whoever locks them.
			r.Exec(`insert into grantworker.recount_changes select id, 7, 7, 'ada' from generate_series(1, 3) id`)
			release := r.Hold(`select from grantworker.recount_changes for update`)

			var change catalogs.Change
			applied := make(chan error)
			go func() {
				var err error
				change, err = catalogs.Apply(t.Context(), r.Replica(), next, "ada")
				applied <- err
			}()
			r.AwaitBlocked(1)
			c.meanwhile(t, r.Store)
			release()

			if err := <-applied; c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
			} else {
				require.NoError(t, err)
				require.Contains(t, strings.Join(change.Changes, "\n"), c.change)
			}
			require.Empty(t, r.Audit())
			require.Empty(t, r.Rows(`select uid from grantworker.recount_changes union all select 'noting' from grantworker.rules where recounted is not null`))
		})
	}
}
