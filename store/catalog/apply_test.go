package catalog_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

// miscounts lists where the running counts disagree with the backpack.
const miscounts = `
	with shares as (select item_id, uid, sum(quantity - revoked_quantity) held from grantworker.user_backpack group by 1, 2),
	wanted as (
		select uid, item_id, held from shares join grantworker.item_config on id = item_id
		where held > 0 and (kind = 'badge' or max_per_user is not null)),
	kept as (select uid, item_id, held from grantworker.holdings where held <> 0)
	select 'stock of ' || id from grantworker.item_config
	where granted <> coalesce((select sum(held) from shares where item_id = id and stock is not null), 0)
	union all select 'holding ' || d::text from ((table wanted except table kept) union (table kept except table wanted)) d
	union all select 'lost item ' || item_id from shares where item_id not in (select id from grantworker.item_config where kind <> 'bundle')`

func randomCatalog(r *rand.Rand) (c catalog.Catalog) {
	for id := range int64(3) {
		item := catalog.Item{ID: id + 1, Name: "Thing", Kind: catalog.Consumable}
		switch r.IntN(8) {
		case 0:
			continue
		case 1:
			item.Kind = catalog.Badge
		case 2, 3, 4:
			item.MaxPerUser = 1 + r.Int64N(12)
		}
		if r.IntN(2) == 0 {
			item.Stock = new(r.Int64N(40))
		}
		c.Items = append(c.Items, item)
	}
	c.Items = append(c.Items, catalog.Item{ID: 9, Name: "Constant", Kind: catalog.Consumable})
	return c
}

// contradicted asks the backpack itself whether the catalog can follow.
func contradicted(r *storetest.Rig, c catalog.Catalog) bool {
	var checks []string
	for _, item := range c.Items {
		rows := fmt.Sprintf(`select from grantworker.user_backpack where item_id = %d`, item.ID)
		if item.Stock != nil {
			checks = append(checks, fmt.Sprintf(`exists (%s having sum(quantity - revoked_quantity) > %d)`, rows, *item.Stock))
		}
		if item.Cap() > 0 {
			checks = append(checks, fmt.Sprintf(`exists (%s group by uid having sum(quantity - revoked_quantity) > %d)`, rows, item.Cap()))
		}
	}
	return len(r.Rows(`select 'yes' where `+strings.Join(append(checks, "false"), " or "))) > 0
}

func TestCountsFollowAnyHistoryOfCatalogs(t *testing.T) {
	t.Parallel()
	r, random := storetest.New(t, "items: [{id: 9, name: Constant, kind: consumable}]"), rand.New(rand.NewPCG(1, 2))
	applied := 0
	for step := range 120 {
		next := randomCatalog(random)
		preview, previewErr := catalogs.Preview(t.Context(), r.Store, next)
		refuse := contradicted(r, next)
		change, err := catalogs.Apply(t.Context(), r.Store, next, "ada")
		require.Equal(t, previewErr, err)
		require.Equal(t, preview, change)
		if refuse {
			require.ErrorAs(t, err, new(catalog.Mistakes), "step %d", step)
		} else {
			require.NoError(t, err, "step %d", step)
			applied++
		}
		require.Empty(t, r.Rows(miscounts), "step %d", step)

		order := fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%[1]d","uid":%%[1]d,"item_id":%d}`, step, 1+random.IntN(3))
		refund := fmt.Sprintf(`{"type":"refund","order_id":"%d-%%d"}`, random.IntN(step+1))
		storetest.Settle(t, r.Store, append(storetest.Many(1+random.IntN(3), order), storetest.Many(3, refund)...)...)
	}
	require.InDelta(t, 60, applied, 45, "the history must hold both applied and refused catalogs")
}

func TestALimitAddedUnderLoadMissesNoGrant(t *testing.T) {
	t.Parallel()
	const free, limited = "items: [{id: 1, name: Gem, kind: consumable}]", "items: [{id: 1, name: Gem, kind: consumable, stock: 999999, max_per_user: 9999}]"
	r := storetest.New(t, free)
	stop := r.KeepSettling(func(round int) []string {
		return append(storetest.Many(20, fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%[1]d","uid":%%[1]d,"item_id":1}`, round)),
			storetest.Many(5, fmt.Sprintf(`{"type":"refund","order_id":"%d-%%d"}`, round-round%3))...)
	})
	for range 10 {
		storetest.Apply(t, r.Store, free)
		storetest.Apply(t, r.Store, limited)
		require.Empty(t, r.Rows(miscounts))
	}
	stop()
	require.Empty(t, r.Rows(miscounts))
}

func TestCatalogChangesThatAreRefused(t *testing.T) {
	t.Parallel()
	const gem = "items:\n- {id: 1, name: Gem, kind: consumable}\n"
	r := storetest.New(t, gem+"sources: [{name: quest, number: 100, allowed_items: [1]}]")
	storetest.Settle(t, r.Store, storetest.Many(1, `{"type":"quest","id":%d,"uid":1,"item_id":1}`)...)
	storetest.Spend(t, r.Store, "1", 1, 1)
	storetest.Apply(t, r.Store, gem)

	for text, problem := range map[string]string{
		gem + "sources: [{name: shop, number: 100, allowed_items: [1]}]":                                              "number 100 belongs to the source quest",
		gem + "sources: [{name: quest, number: 101, allowed_items: [1]}]":                                             "cannot become 101",
		"items: [{id: 1, name: Gem, kind: badge}]":                                                                    "users have spent 1 of it",
		"items: [{id: 1, name: Gem, kind: bundle, contains: [{item_id: 2}]}, {id: 2, name: Shard, kind: consumable}]": "cannot become a bundle",
	} {
		next, err := catalogfile.Parse([]byte(text))
		require.NoError(t, err)
		_, err = catalogs.Apply(t.Context(), r.Store, next, "ada")
		require.ErrorContains(t, err, problem)
	}
	_, err := catalogs.Apply(t.Context(), r.Store, catalog.Catalog{Items: []catalog.Item{{ID: 1, Name: "Gem", Kind: catalog.Consumable}}, RenameCard: 5}, "ada")
	require.ErrorContains(t, err, "rename_card names item 5")
	require.Equal(t, []string{"2"}, r.Rows(`select max(version)::text from grantworker.catalogs`))
}
