package ledger

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueFigures adds a plan to the figures of reports and campaigns. It waits for no other batch.
func queueFigures(t *pg.Tx, plan *decide.Plan, now time.Time) {
	if flows := plan.Flows(now); len(flows) > 0 {
		t.Queue(`insert into grantworker.new_flows (at, source, item_id, granted, taken_back, spent, expired) values ($1, $2, $3, $4, $5, $6, $7)`,
			pg.Column(flows, func(f decide.Flow) pgtype.Timestamptz { return pg.Time(f.At) }),
			pg.Column(flows, func(f decide.Flow) int32 { return f.Source }),
			pg.Column(flows, func(f decide.Flow) int64 { return f.ItemID }),
			pg.Column(flows, func(f decide.Flow) int64 { return f.Granted }),
			pg.Column(flows, func(f decide.Flow) int64 { return f.TakenBack }),
			pg.Column(flows, func(f decide.Flow) int64 { return f.Spent }),
			pg.Column(flows, func(f decide.Flow) int64 { return f.Expired }))
	}
	for name, change := range plan.Recipients() {
		t.Queue(`
			with added as (
				update grantworker.campaign_counts set last_at = greatest(last_at, $2), granted = granted + $3, refused = refused + $4, revoked = revoked + $5
				where name = $1 and slot = (select slot from grantworker.campaign_counts where name = $1 limit 1 for update skip locked) returning 1)
			insert into grantworker.campaign_counts (name, first_at, last_at, granted, refused, revoked)
			select $1, $2, $2, $3, $4, $5 where not exists (select from added)`,
			name, now, change[grants.Granted], change[grants.Refused], change[grants.Revoked])
	}
}
