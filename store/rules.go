package store

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantworker/grantworker/grants"
)

// longTimeout bounds an operator's transaction that may scan the backpack.
const longTimeout = 30 * time.Minute

// Rules returns the current rules, or [ErrNoCatalog].
func (s *Store) Rules(ctx context.Context) (*grants.Rules, error) {
	var rules *grants.Rules
	err := s.transact(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		rules = t.rules
		return t.needCatalog()
	})
	return rules, err
}

// KnownRules returns the rules as of the last transaction, without asking
// Postgres. They are empty before the first.
func (s *Store) KnownRules() *grants.Rules { return s.rules.Load() }

func (t *tx) needCatalog() error {
	if t.rules.CatalogVersion == 0 {
		return ErrNoCatalog
	}
	return nil
}

// changeRules runs fn while nothing else is being settled, and raises the
// rules' version if fn reports a change. Once it returns, no replica settles
// under the old rules.
func (s *Store) changeRules(ctx context.Context, fn func(context.Context, *tx) (changed bool, err error)) error {
	return s.transact(ctx, txOptions{exclusive, longTimeout}, func(ctx context.Context, t *tx) error {
		changed, err := fn(ctx, t)
		if changed {
			t.queueNewVersion()
		}
		return err
	})
}

// queueNewVersion takes the version from the clock, so that it is not used again,
// for other rules, after a restore from backup.
func (t *tx) queueNewVersion() {
	t.queued.Queue(`update grantworker.rules set version = greatest(version + 1, extract(epoch from clock_timestamp()) * 1e6)`)
}

// loadRules reads in one statement, so that the parts belong together.
func (t *tx) loadRules(ctx context.Context) error {
	var (
		catalogVersion int32
		document       []byte
		sources        []int32
		items          []int64
		campaigns      []string
	)
	err := t.QueryRow(ctx, `
		select r.version, coalesce(c.version, 0), coalesce(c.document, '{}'),
			array(select source from grantworker.pauses where source is not null),
			array(select item_id from grantworker.pauses where item_id is not null),
			array(select name from grantworker.closed_campaigns)
		from grantworker.rules r
		left join (select * from grantworker.catalogs order by version desc limit 1) c on true`,
	).Scan(&t.rulesVersion, &catalogVersion, &document, &sources, &items, &campaigns)
	if err != nil {
		return err
	}
	var catalog grants.Catalog
	if err := json.Unmarshal(document, &catalog); err != nil {
		return fmt.Errorf("read catalog version %d: %w", catalogVersion, err)
	}
	t.rules = grants.NewRules(catalog)
	t.rules.Version, t.rules.CatalogVersion = t.rulesVersion, catalogVersion
	addAll(t.rules.PausedSources, sources)
	addAll(t.rules.PausedItems, items)
	addAll(t.rules.ClosedCampaigns, campaigns)
	t.store.rules.Store(t.rules)
	return nil
}

func addAll[K comparable](set map[K]bool, keys []K) {
	for _, key := range keys {
		set[key] = true
	}
}
