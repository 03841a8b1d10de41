package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// ParkedSummary counts the events parked for one reason.
type ParkedSummary struct {
	Reason grants.Reason `json:"reason"`
	Events int64         `json:"events"`
	Oldest time.Time     `json:"oldest"`
	// NextDue is the earliest time at which a scheduled one is to be delivered.
	NextDue time.Time `json:"next_due,omitzero"`
	// LastID is for [ParkedFilter.Through], to act on no more than was counted.
	LastID int64 `json:"last_id"`
}

// allParked reads the running counts, and the ends of each reason's part of an
// index. The inequalities leave the planner no other index for that order.
const allParked = `
	select reason, events,
		(select parked_at from grantworker.parked_events p where p.reason >= c.reason order by p.reason, id limit 1),
		(select due_at from grantworker.parked_events where c.reason = 'scheduled' and due_at is not null and reason = c.reason order by due_at limit 1),
		coalesce((select id from grantworker.parked_events p where p.reason <= c.reason order by p.reason desc, id desc limit 1), 0)
	from (select reason, sum(events)::bigint events from grantworker.parked_counts group by 1) c where events > 0 order by 1`

// CountParked counts the events that a filter selects, by reason. Counting all
// of them takes the same time however many there are.
func CountParked(ctx context.Context, s *store.Store, filter ParkedFilter) (counts []ParkedSummary, err error) {
	err = searchParked(ctx, s, filter, func(t *pg.Tx) { queueParkedSummary(t, filter, &counts) })
	return counts, err
}

func queueParkedSummary(t *pg.Tx, filter ParkedFilter, counts *[]ParkedSummary) {
	var c ParkedSummary
	sql := allParked
	where, args := filter.where()
	if len(args) > 0 {
		sql = `select reason, count(*), min(parked_at), min(due_at) filter (where reason = 'scheduled'), max(id)
			from grantworker.parked_events where ` + where + ` group by 1 order by 1`
	}
	t.QueueRows(sql, args, []any{&c.Reason, &c.Events, pg.OrZero(&c.Oldest), pg.OrZero(&c.NextDue), &c.LastID},
		func() error { *counts = append(*counts, c); return nil })
}
