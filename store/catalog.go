package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/grantworker/grantworker/grants"
)

// CatalogChange is what applying a catalog did, or would do.
type CatalogChange struct {
	// Version is the catalog's version afterwards.
	Version int32 `json:"version"`
	// Changes is empty if the catalog was already in force.
	Changes []string `json:"changes"`
}

// ApplyCatalog makes the catalog the current one. Once it returns, no replica
// settles under the old one. A catalog that is unsound, or that earlier grants
// contradict, gives [grants.CatalogMistakes] and changes nothing.
func (s *Store) ApplyCatalog(ctx context.Context, catalog grants.Catalog, by string) (change CatalogChange, err error) {
	operator := Operator{Name: by}
	if err := operator.check(); err != nil {
		return change, err
	}
	err = s.changeRules(ctx, func(ctx context.Context, t *tx) (bool, error) {
		var next grants.Catalog
		if next, change, err = t.planCatalog(ctx, catalog, true); err != nil || len(change.Changes) == 0 {
			return false, err
		}
		document, err := json.Marshal(next)
		if err != nil {
			return false, err
		}
		t.queued.Queue(`insert into grantworker.catalogs (version, document, applied_by) values ($1, $2, $3)`, change.Version, string(document), by)
		t.queueItems(next.Items)
		t.queueActions(operator, Action{Verb: "apply", Summary: fmt.Sprintf("applied catalog version %d", change.Version)})
		return true, nil
	})
	if len(change.Changes) > 0 { // even after an error, since the commit may have happened
		s.cache.InvalidateAll(context.WithoutCancel(ctx))
	}
	return change, err
}

// PreviewCatalog says what [Store.ApplyCatalog] would do. It writes nothing and
// holds nobody up.
func (s *Store) PreviewCatalog(ctx context.Context, catalog grants.Catalog) (change CatalogChange, err error) {
	err = s.transact(ctx, txOptions{snapshot, longTimeout}, func(ctx context.Context, t *tx) error {
		_, change, err = t.planCatalog(ctx, catalog, false)
		return err
	})
	return change, err
}

// planCatalog works out the catalog to store. With startCounts, it also writes
// the running counts of new stocks and caps, so that one scan serves both ends.
func (t *tx) planCatalog(ctx context.Context, catalog grants.Catalog, startCounts bool) (grants.Catalog, CatalogChange, error) {
	if mistakes := catalog.Check(); mistakes != nil {
		return catalog, CatalogChange{}, mistakes
	}
	out := map[int64]grants.Circulation{}
	t.queueRunningCounts(catalog, out)
	t.queueCount(catalog, startCounts, out)
	if err := t.flush(ctx); err != nil {
		return catalog, CatalogChange{}, err
	}
	next, mistakes := t.rules.Successor(catalog, out)
	if mistakes != nil {
		return next, CatalogChange{}, mistakes
	}
	change := CatalogChange{t.rules.CatalogVersion, t.rules.Changes(next)}
	if len(change.Changes) > 0 {
		change.Version++
	}
	return next, change, nil
}

// queueRunningCounts reads what is out of the stocks, and of the caps that fall.
func (t *tx) queueRunningCounts(next grants.Catalog, out map[int64]grants.Circulation) {
	var id, n int64
	t.queueRows(`select id, granted from grantworker.item_config where stock is not null`, nil, []any{&id, &n},
		func() error { out[id] = grants.Circulation{Out: n}; return nil })
	var lowered []int64
	for _, item := range next.Items {
		if old := t.rules.Item(item.ID); old != nil && item.Cap() > 0 && item.Cap() < old.Cap() {
			lowered = append(lowered, item.ID)
		}
	}
	if len(lowered) > 0 {
		t.queueRows(`select item_id, max(held) from grantworker.holdings where item_id = any ($1) group by 1`, []any{lowered}, []any{&id, &n},
			func() error { out[id] = grants.Circulation{Out: out[id].Out, MostHeld: n}; return nil })
	}
}

// queueCount counts the items that have no running count, in one scan of the backpack.
func (t *tx) queueCount(next grants.Catalog, startCounts bool, out map[int64]grants.Circulation) {
	after := grants.NewRules(next)
	var items, newCaps, bundles []int64
	for _, id := range t.rules.Uncounted(next) {
		old, item := t.rules.Item(id), after.Item(id)
		switch {
		case old.Kind == grants.Bundle:
			bundles = append(bundles, id)
		case item != nil && old.Cap() == 0:
			items, newCaps = append(items, id), append(newCaps, item.Cap())
		default:
			items, newCaps = append(items, id), append(newCaps, 0)
		}
	}
	var id int64
	c := grants.Circulation{Ever: true}
	if len(bundles) > 0 { // which have no rows, so only the receipts know
		t.queueRows(`
			select id from unnest($1::bigint[]) id where exists (
				select from grantworker.receipts where given <> '' and strpos(',' || asked, ',' || id || ':') > 0)`,
			[]any{bundles}, []any{&id}, func() error { out[id] = grants.Circulation{Ever: true}; return nil })
	}
	if len(items) == 0 {
		return
	}
	// Grouping by user is the costly part, and only caps and badges need it.
	perUser := slices.DeleteFunc(slices.Clone(items), func(id int64) bool { return after.Item(id) == nil || after.Item(id).Cap() == 0 })
	sql, args := `
		with shares as (
			select item_id, case when item_id = any ($2) then uid end uid, sum(quantity - revoked_quantity)::bigint held,
				sum(quantity - revoked_quantity - remaining)::bigint spent
			from grantworker.user_backpack where item_id = any ($1) group by 1, 2),
		totals as (
			select item_id, sum(held)::bigint granted, coalesce(max(held) filter (where uid is not null), 0) most, sum(spent)::bigint spent
			from shares group by 1)`, []any{items, perUser}
	if startCounts {
		// Shares above the cap are left out, to be reported from the totals.
		sql, args = sql+`,
		caps as (
			insert into grantworker.holdings (uid, item_id, held, cap)
			select uid, item_id, held, cap from shares join unnest($1::bigint[], $3::bigint[]) c (item_id, cap) using (item_id)
			where cap > 0 and held <= cap),
		stocks as (
			update grantworker.item_config i set granted = t.granted from totals t
			where i.id = t.item_id and i.stock is null and i.id = any ($4))`,
			append(args, newCaps, slices.DeleteFunc(slices.Clone(items), func(id int64) bool { return after.Item(id) == nil || after.Item(id).Stock == nil }))
	}
	t.queueRows(sql+` select * from totals`, args, []any{&id, &c.Out, &c.MostHeld, &c.Spent}, func() error { out[id] = c; return nil })
}

// queueItems brings item_config, and what hangs on an item's cap and kind, in
// line with the catalog.
func (t *tx) queueItems(items []grants.Item) {
	ids := column(items, func(i grants.Item) int64 { return i.ID })
	t.queued.Queue(`
		insert into grantworker.item_config as i (id, name, kind, max_per_user, retired, stock)
		select id, name, kind, nullif(cap, 0), retired, stock
		from unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::bigint[]) n (id, name, kind, cap, retired, stock)
		on conflict (id) do update set name = excluded.name, kind = excluded.kind, max_per_user = excluded.max_per_user,
			retired = excluded.retired, stock = excluded.stock, granted = case when excluded.stock is null then 0 else i.granted end`,
		ids,
		column(items, func(i grants.Item) string { return i.Name }),
		column(items, func(i grants.Item) string { return string(i.Kind) }),
		column(items, func(i grants.Item) int64 { return i.MaxPerUser }),
		column(items, func(i grants.Item) bool { return i.Retired }),
		column(items, func(i grants.Item) *int64 { return i.Stock }))
	t.queued.Queue(`delete from grantworker.item_config where id not in (select unnest($1::bigint[]))`, ids)
	for _, item := range items {
		old := t.rules.Item(item.ID)
		switch {
		case old == nil || old.Cap() == 0:
			continue
		case item.Cap() == 0:
			t.queued.Queue(`delete from grantworker.holdings where item_id = $1`, item.ID)
		case item.Cap() != old.Cap():
			t.queued.Queue(`update grantworker.holdings set cap = $2 where item_id = $1`, item.ID, item.Cap())
		}
		if old.Kind == grants.Badge && item.Kind != grants.Badge {
			t.queued.Queue(`delete from grantworker.worn_badges where item_id = $1`, item.ID)
		}
	}
}
