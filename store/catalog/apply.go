// Package catalog stores the versions of the catalog, and counts what is out when a
// new one brings a limit.
package catalog

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Change is what applying a catalog did, or would do.
type Change struct {
	// Version is the catalog's version afterwards.
	Version int32 `json:"version"`
	// Changes is empty if the catalog was already in force.
	Changes []string `json:"changes"`
	// Effects say what changed limits do to the current periods, as of the count.
	Effects []string `json:"effects,omitempty"`
	// Warnings name orders that the catalog refuses, perhaps by surprise.
	Warnings []string `json:"warnings,omitempty"`
}

// Apply makes the catalog the current one. Once it returns, no replica
// settles under the old one. A catalog that is unsound, or that earlier grants
// contradict, gives [catalog.Mistakes] and changes nothing.
//
// Grants go on while it counts what is out, and wait only for the switch.
func Apply(ctx context.Context, s *store.Store, next catalog.Catalog, by string) (change Change, err error) {
	if err := (action.Operator{Name: by}).Check(); err != nil {
		return change, err
	}
	if mistakes := next.Check(); mistakes != nil {
		return change, mistakes
	}
	var before *catalog.Rules
	after := catalog.NewRules(next)
	// If items have to be counted, a first transaction asks the grants to note their changes (see
	// recount.go). Another apply may change the catalog before the second, so this can take more rounds.
	for ready := false; !ready && err == nil; {
		err = withCatalog(ctx, s, func(t *pg.Tx) (err error) {
			before = t.Rules
			c := newCensus(before, after)
			if ready, err = c.askForNotes(t); ready {
				change, err = apply(t, after, c, by)
			}
			return err
		})
	}
	if len(change.Changes) > 0 { // even after an error, since the commit may have happened
		s.DB.Cache.InvalidateAll(context.WithoutCancel(ctx))
	}
	if before != nil { // or else the database was not reached
		cleanUpRecount(ctx, s, before)
	}
	return change, err
}

// Preview says what [Apply] would do. It writes nothing and
// holds nobody up.
func Preview(ctx context.Context, s *store.Store, next catalog.Catalog) (change Change, err error) {
	if mistakes := next.Check(); mistakes != nil {
		return change, mistakes
	}
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		if err := t.Flush(); err != nil {
			return err
		}
		t.QueueCustomPlans()
		after := catalog.NewRules(next)
		effects, err := previewEffects(t, after)
		if err != nil {
			return err
		}
		c := newCensus(t.Rules, after)
		c.queueCount(t, false)
		_, change, err = planCatalog(t, next, c, effects)
		return err
	})
	return change, err
}

// withCatalog runs fn while grants go on, but no other apply can change the catalog.
func withCatalog(ctx context.Context, s *store.Store, fn func(*pg.Tx) error) error {
	return s.DB.Run(ctx, pg.Options{Access: pg.Unlocked, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		t.QueueCatalogLock()
		t.QueueCustomPlans()
		if err := t.Flush(); err != nil {
			return err
		}
		return fn(t)
	})
}

// previewEffects does the slow look-ups that need no lock, and returns the effects on the current periods.
func previewEffects(t *pg.Tx, after *catalog.Rules) ([]string, error) {
	if err := checkZone(t, after); err != nil {
		return nil, err
	}
	return periodEffects(t, after)
}

// apply counts what is out while grants go on, and then holds them up just to switch the catalog.
func apply(t *pg.Tx, after *catalog.Rules, c census, by string) (change Change, err error) {
	effects, err := previewEffects(t, after)
	if err != nil {
		return change, err
	}
	if err := c.catchUp(t); err != nil {
		return change, err
	}
	t.QueueExclusive()
	if _, err := c.addNotes(t); err != nil {
		return change, err
	}
	next, change, err := planCatalog(t, after.Catalog, c, effects)
	if err != nil || len(change.Changes) == 0 {
		return change, err
	}
	document, err := json.Marshal(next)
	if err != nil {
		return change, err
	}
	t.Queue(`insert into grantworker.catalogs (version, document, applied_by) values ($1, $2, $3)`, change.Version, string(document), by)
	for _, r := range c.counts {
		if r.newStock {
			t.Queue(`update grantworker.item_config set granted = $2 where id = $1`, r.old.ID, r.found.Out)
		}
	}
	queueItems(t, next.Items)
	action.Queue(t, action.Operator{Name: by}, action.Record{Verb: "apply", Summary: fmt.Sprintf("applied catalog version %d", change.Version)})
	t.QueueNewRules()
	return change, nil
}

// planCatalog works out the catalog to store.
func planCatalog(t *pg.Tx, next catalog.Catalog, c census, effects []string) (catalog.Catalog, Change, error) {
	// An item may have ended since the transaction began.
	var now time.Time
	t.QueueRows(`select grantworker.now()`, nil, []any{&now}, nil)
	out, err := c.circulation(t)
	if err != nil {
		return next, Change{}, err
	}
	next, mistakes := t.Rules.Successor(next, out, now)
	if mistakes != nil {
		return next, Change{}, mistakes
	}
	change := Change{t.Rules.CatalogVersion, t.Rules.Changes(next), effects, t.Rules.Warnings(next, now)}
	if len(change.Changes) > 0 {
		change.Version++
	}
	return next, change, nil
}

// queueItems brings item_config, and the badges that are worn, in line with the catalog.
func queueItems(t *pg.Tx, items []catalog.Item) {
	ids := pg.Column(items, func(i catalog.Item) int64 { return i.ID })
	t.Queue(`
		insert into grantworker.item_config as i (id, name, kind, max_per_user, retired, stock, per, valid_until)
		select id, name, kind, nullif(cap, 0), retired, stock, nullif(per, ''), valid_until
		from unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::bigint[], $7::text[], $8::timestamptz[])
			n (id, name, kind, cap, retired, stock, per, valid_until)
		on conflict (id) do update set name = excluded.name, kind = excluded.kind, max_per_user = excluded.max_per_user,
			per = excluded.per, valid_until = excluded.valid_until,
			retired = excluded.retired, stock = excluded.stock, granted = case when excluded.stock is null then 0 else i.granted end`,
		ids,
		pg.Column(items, func(i catalog.Item) string { return i.Name }),
		pg.Column(items, func(i catalog.Item) string { return string(i.Kind) }),
		pg.Column(items, func(i catalog.Item) int64 { return i.MaxPerUser }),
		pg.Column(items, func(i catalog.Item) bool { return i.Retired }),
		pg.Column(items, func(i catalog.Item) *int64 { return i.Stock }),
		pg.Column(items, func(i catalog.Item) string { return string(i.Per) }),
		pg.Column(items, func(i catalog.Item) pgtype.Timestamptz { return pg.Time(i.ValidUntil) }))
	t.Queue(`delete from grantworker.item_config where id not in (select unnest($1::bigint[]))`, ids)
	for _, item := range items {
		if old := t.Rules.Item(item.ID); old != nil && old.Kind == catalog.Badge && item.Kind != catalog.Badge {
			t.Queue(`delete from grantworker.worn_badges where item_id = $1`, item.ID)
		}
	}
}

// cleanUpRecount ends the noting of changes, and deletes the holdings that the caps from
// before have left behind. It only saves work and space, so it may fail.
func cleanUpRecount(ctx context.Context, s *store.Store, before *catalog.Rules) {
	if ctx.Err() != nil { // an interrupted apply still gets a moment for it
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), s.DB.Timeout)
		defer cancel()
	}
	_ = withCatalog(ctx, s, func(t *pg.Tx) error {
		if slices.ContainsFunc(before.Catalog.Items, func(old catalog.Item) bool {
			return old.Cap() > 0 && before.CapBasis(&old) != t.Rules.CapBasis(t.Rules.Item(old.ID))
		}) {
			queueStaleHoldings(t)
		}
		t.Queue(`delete from grantworker.recount_changes`)
		// Last, since a pause waits for this row while it holds up every grant.
		t.Queue(`update grantworker.rules set recounted = null, recount_until = null where recounted is not null`)
		return nil
	})
}
