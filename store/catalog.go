package store

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/grantworker/grantworker/grants"
)

// catalogLock is the advisory lock that has applies take turns ("grantcat").
// It comes before the rules lock.
const catalogLock = "7454127460278559092"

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
//
// Grants go on while it counts what is out, and wait only for the switch.
func (s *Store) ApplyCatalog(ctx context.Context, catalog grants.Catalog, by string) (change CatalogChange, err error) {
	if err := (Operator{Name: by}).check(); err != nil {
		return change, err
	}
	if mistakes := catalog.Check(); mistakes != nil {
		return change, mistakes
	}
	var capped []int64
	// Announcing a recount takes a transaction of its own, and another apply may follow that.
	for ready := false; !ready && err == nil; {
		err = s.withCatalog(ctx, func(ctx context.Context, t *tx) (err error) {
			counts, probes := recounts(t.rules, catalog)
			capped = cappedItems(t.rules)
			if ready, err = t.announce(ctx, counts); ready {
				change, err = t.apply(ctx, catalog, counts, probes, by)
			}
			return err
		})
	}
	if len(change.Changes) > 0 { // even after an error, since the commit may have happened
		s.cache.InvalidateAll(context.WithoutCancel(ctx))
	}
	if capped != nil { // or else the database was not reached
		s.tidyCounts(ctx, capped)
	}
	return change, err
}

// PreviewCatalog says what [Store.ApplyCatalog] would do. It writes nothing and
// holds nobody up.
func (s *Store) PreviewCatalog(ctx context.Context, catalog grants.Catalog) (change CatalogChange, err error) {
	if mistakes := catalog.Check(); mistakes != nil {
		return change, mistakes
	}
	err = s.transact(ctx, txOptions{snapshot, longTimeout}, func(ctx context.Context, t *tx) error {
		counts, probes := recounts(t.rules, catalog)
		t.queueCustomPlans()
		for _, r := range counts {
			t.queueCount(r, false)
		}
		_, change, err = t.planCatalog(ctx, catalog, counts, probes)
		return err
	})
	return change, err
}

// withCatalog runs fn beside the grants, while the catalog stays as it is.
func (s *Store) withCatalog(ctx context.Context, fn func(context.Context, *tx) error) error {
	return s.transact(ctx, txOptions{unruled, longTimeout}, func(ctx context.Context, t *tx) error {
		t.queued.Queue(`select pg_advisory_xact_lock(` + catalogLock + `)`)
		t.queueCustomPlans()
		if err := t.send(ctx); err != nil {
			return err
		}
		if err := t.loadRules(ctx); err != nil {
			return err
		}
		return fn(ctx, t)
	})
}

// announce reports whether changes to the counted items are being noted, for
// longer than this transaction can last. If not, they are once it has committed.
func (t *tx) announce(ctx context.Context, counts []*recount) (noted bool, err error) {
	if len(counts) == 0 {
		return true, nil
	}
	items := column(counts, func(r *recount) int64 { return r.old.ID })
	err = t.QueryRow(ctx, `select coalesce(recounted @> $1 and recount_until > now() + $2::interval, false) from grantworker.rules`,
		items, longTimeout).Scan(&noted)
	if err == nil && !noted {
		t.queueExclusive()
		// Another apply's items stay, or the two could undo each other's for ever.
		t.queued.Queue(`
			update grantworker.rules set recount_until = clock_timestamp() + $2::interval,
				recounted = array(select unnest($1::bigint[]) union select unnest(recounted) where recount_until > now())`,
			items, 2*longTimeout)
	}
	return noted, err
}

func (t *tx) apply(ctx context.Context, catalog grants.Catalog, counts []*recount, probes []int64, by string) (change CatalogChange, err error) {
	if err := t.catchUp(ctx, counts); err != nil {
		return change, err
	}
	t.queueExclusive()
	if _, err := t.addChanges(ctx, counts); err != nil {
		return change, err
	}
	next, change, err := t.planCatalog(ctx, catalog, counts, probes)
	if err != nil || len(change.Changes) == 0 {
		return change, err
	}
	document, err := json.Marshal(next)
	if err != nil {
		return change, err
	}
	t.queued.Queue(`insert into grantworker.catalogs (version, document, applied_by) values ($1, $2, $3)`, change.Version, string(document), by)
	for _, r := range counts {
		if r.newStock {
			t.queued.Queue(`update grantworker.item_config set granted = $2 where id = $1`, r.old.ID, r.found.Out)
		}
	}
	t.queueItems(next.Items)
	t.queueActions(Operator{Name: by}, Action{Verb: "apply", Summary: fmt.Sprintf("applied catalog version %d", change.Version)})
	t.queueNewVersion()
	return change, nil
}

// planCatalog works out the catalog to store.
func (t *tx) planCatalog(ctx context.Context, catalog grants.Catalog, counts []*recount, probes []int64) (grants.Catalog, CatalogChange, error) {
	out, err := t.circulation(ctx, counts, probes)
	if err != nil {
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

// queueItems brings item_config, and the badges that are worn, in line with the catalog.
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
		if old := t.rules.Item(item.ID); old != nil && old.Kind == grants.Badge && item.Kind != grants.Badge {
			t.queued.Queue(`delete from grantworker.worn_badges where item_id = $1`, item.ID)
		}
	}
}

func cappedItems(rules *grants.Rules) []int64 {
	ids := []int64{}
	for i := range rules.Catalog.Items {
		if item := &rules.Catalog.Items[i]; item.Cap() > 0 {
			ids = append(ids, item.ID)
		}
	}
	return ids
}

// tidyCounts ends the noting of changes, and deletes the holdings of items that
// have lost their cap. It only saves work and space, so it may fail.
func (s *Store) tidyCounts(ctx context.Context, onceCapped []int64) {
	if ctx.Err() != nil { // an interrupted apply still gets a moment for it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
		defer cancel()
	}
	_ = s.withCatalog(ctx, func(_ context.Context, t *tx) error {
		for _, id := range onceCapped {
			if item := t.rules.Item(id); item == nil || item.Cap() == 0 {
				t.queued.Queue(`delete from grantworker.holdings where item_id = $1`, id)
			}
		}
		t.queued.Queue(`delete from grantworker.recount_changes`)
		// Last, since a pause waits for this row while it holds up every grant.
		t.queued.Queue(`update grantworker.rules set recounted = null, recount_until = null where recounted is not null`)
		return nil
	})
}
