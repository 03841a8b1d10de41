package pg

import (
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/erasure"
)

// rulesLock is the advisory lock behind [Shared] and [Exclusive] ("grantwkr").
const rulesLock = "7454127460279872370"

// QueueCatalogLock has applies take turns, with each other and with erasures, which move what
// applies count. The advisory lock ("grantcat") comes before the rules' lock.
func (t *Tx) QueueCatalogLock() { t.Queue(`select pg_advisory_xact_lock(7454127460278559092)`) }

// State is what every transaction learns with its first flush.
type State struct {
	// Rules are the last ones seen until then, and the current ones afterwards.
	Rules *catalog.Rules
	// Now is the database's time just after the first reads, so it is later than
	// all that they found. It is the time on what the transaction settles.
	Now time.Time
	// AnyWaiting is whether a parked refund or reversal waits for another event.
	AnyWaiting bool
	// Recounted are the items that an apply is counting, whose changes have to be noted.
	Recounted []int64

	// replicated is whether commits wait for a standby.
	replicated bool
	// erased is nil until [Tx.Erased] has read what erasures describes.
	erased   *erasure.Set
	erasures erasures
}

// KnownRules returns the rules as of the last transaction, without asking
// Postgres. They are empty before the first.
func (db *DB) KnownRules() *catalog.Rules { return db.rules.Load() }

// KnownTime is the same for the database's time.
func (db *DB) KnownTime() time.Time { return time.UnixMicro(db.now.Load()) }

// NeedCatalog returns [ErrNoCatalog] if the rules have none.
func (t *Tx) NeedCatalog() error {
	if t.Rules.CatalogVersion == 0 {
		return ErrNoCatalog
	}
	return nil
}

// QueueExclusive makes the transaction [Exclusive] from here on. Everyone then waits
// for it, so it must not outlive a client that freezes or is cut off.
func (t *Tx) QueueExclusive() {
	t.Queue(`select set_config('idle_in_transaction_session_timeout', $1, true), `+markBlocking+`,
		pg_advisory_xact_lock(`+rulesLock+`)`, milliseconds(t.db.Timeout))
}

// QueueNewRules tells every replica that the rules have changed. The transaction must be
// [Exclusive]. The version comes from the clock, so that it is not used again, for other
// rules, after a restore from backup.
func (t *Tx) QueueNewRules() {
	t.Queue(`update grantworker.rules set rules_version = greatest(rules_version + 1, extract(epoch from clock_timestamp()) * 1e6)`)
}

// readState sends what is queued, and fills in the [State].
func (t *Tx) readState() error {
	var (
		version      int64
		anyDismissed bool
		key          []byte
	)
	t.QueueRows(`select rules_version, grantworker.now(), current_setting('synchronous_standby_names') <> '',
		exists (select from grantworker.dismissed_events where business_id is not null),
		exists (select from grantworker.parked_counts where reason = 'waiting' having sum(events) > 0),
		case when recount_until > now() then recounted end, erasure_key, erasure_version, erasure_count
		from grantworker.rules where only_row`,
		nil, []any{&version, &t.Now, &t.replicated, &anyDismissed, &t.AnyWaiting, &t.Recounted, &key, &t.erasures.version, &t.erasures.count},
		func() error { t.erasures.key = string(key); t.db.now.Store(t.Now.UnixMicro()); return nil })
	if err := t.send(); err != nil || version == t.Rules.Version && anyDismissed == t.Rules.AnyDismissed {
		return err
	}
	return t.loadRules(anyDismissed)
}

// loadRules reads in one statement, so that the parts belong together.
func (t *Tx) loadRules(anyDismissed bool) error {
	var (
		version        int64
		catalogVersion int32
		document       []byte
		sources        []int32
		items          []int64
		campaigns      []string
		upgradedAt     time.Time
	)
	err := t.conn.QueryRow(t.ctx, `
		select r.rules_version, coalesce(c.version, 0), coalesce(c.document, '{}'),
			array(select source from grantworker.pauses where source is not null),
			array(select item_id from grantworker.pauses where item_id is not null),
			array(select name from grantworker.closed_campaigns), r.upgraded_at
		from grantworker.rules r
		left join (select * from grantworker.catalogs order by version desc limit 1) c on true`,
	).Scan(&version, &catalogVersion, &document, &sources, &items, &campaigns, OrZero(&upgradedAt))
	if err != nil {
		return err
	}
	var current catalog.Catalog
	if err := json.Unmarshal(document, &current); err != nil {
		return fmt.Errorf("read catalog version %d: %w", catalogVersion, err)
	}
	t.Rules = catalog.NewRules(current)
	t.Rules.Version, t.Rules.CatalogVersion, t.Rules.AnyDismissed = version, catalogVersion, anyDismissed
	t.Rules.PausedSources, t.Rules.PausedItems, t.Rules.ClosedCampaigns = Set(sources), Set(items), Set(campaigns)
	t.Rules.UpgradedAt = upgradedAt
	t.db.rules.Store(t.Rules)
	return nil
}

// Set turns an array into a set.
func Set[K comparable](keys []K) map[K]bool {
	set := make(map[K]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
