package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/link"
)

// The results of the largest burst take seconds to cross a slow link. A small drill sends less, to stay short.
const smallestBurst, largestBurst = 2 * fullMessage, 40 * fullMessage

// slowNATSLinks lasts until a burst of orders has been granted and announced.
func (r *rig) slowNATSLinks(ctx context.Context, f fault) error {
	for _, l := range r.nats.links {
		l.Set(link.Slow)
		defer l.Set(link.None)
	}
	backoff.Sleep(ctx, f.length)
	if err := r.grant(ctx, r.probes.next(f, min(max(r.size/25, smallestBurst), largestBurst))); err != nil {
		return err
	}
	return r.awaitRelayed(ctx)
}

// slowPostgresLink does not wait for results, which a full stream may be keeping back.
func (r *rig) slowPostgresLink(ctx context.Context, f fault) error {
	clients := r.postgres.primary().clients
	clients.Set(link.Slow)
	defer clients.Set(link.None)
	backoff.Sleep(ctx, f.length)
	return r.grant(ctx, r.probes.next(f, smallestBurst))
}

// slowRows makes a full message take longer than a transaction may, and lasts until it
// has been granted all the same. Other rows are slow for a few seconds only, or the
// backlog of an overlapping outage would draw the fault out.
func (r *rig) slowRows(ctx context.Context, f fault) error {
	probe := r.probes.next(f, fullMessage)
	err := r.postgres.change(ctx, fmt.Sprintf(`
		create or replace function public.slow_row() returns trigger language plpgsql as 'begin perform pg_sleep(0.003); return new; end';
		create or replace trigger slow_row before insert on grantworker.ledger for each row
		when (clock_timestamp() < '%s' or starts_with(new.business_id, '%s')) execute function public.slow_row()`,
		time.Now().Add(databaseTimeout+f.length).Format(time.RFC3339Nano), probe.Prefix))
	if err != nil {
		return err
	}
	return errors.Join(r.grant(ctx, probe), r.postgres.change(ctx, `drop function if exists public.slow_row cascade`))
}
